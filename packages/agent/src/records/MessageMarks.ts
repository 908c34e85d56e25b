/** What the loop notes on a stored message. */
export interface MessageMarks {
  /** On a summary, whose role is `system`: the `seq` of the last prompt or reply that it stands for. */
  readonly summarizes?: number
  /** On a summary: the `seq` of the first message that a later run needs. No earlier one is loaded again. */
  readonly neededFrom?: number
  /** On a summary: the tools that the conversation had found or called, in the order of their last mention. */
  readonly mentioned?: ReadonlyArray<string>
  /** On a summary: the ids of the conversation's calls that never got a result. */
  readonly unanswered?: ReadonlyArray<string>
  /** On a note, whose role is `system`: the `seq` of a prompt that was refused, and that no model is sent. */
  readonly refuses?: number
}
