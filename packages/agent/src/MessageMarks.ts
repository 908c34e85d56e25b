/** What the loop notes on a stored message. */
export interface MessageMarks {
  /** On a summary, whose role is `system`: the `seq` of the last prompt or reply that it stands for. */
  readonly summarizes?: number
  /** On a note, whose role is `system`: the `seq` of a prompt that was refused, and that no model is sent. */
  readonly refuses?: number
}
