import { Report, type Trial } from "effect-spec-agents/evals"

// Made-up trials, for the tests of what is done with them.

const usage = (inputTokens: number, outputTokens: number) => ({
  inputTokens,
  cacheReadTokens: inputTokens,
  cacheWriteTokens: 0,
  outputTokens
})

export const trialOf = (caseId: string, trial: number, status: Trial["status"], rest: Partial<Trial> = {}): Trial => ({
  caseId,
  fingerprint: "first",
  trial,
  status,
  ...(status === "error" && { error: "The provider is overloaded." }),
  verdicts: status === "error" ? [] : [{ grader: "state", passed: status === "passed" }],
  transcript: [],
  models: ["scripted:test"],
  steps: 2,
  cost: { usage: usage(500, 100), usd: 0.01 },
  overhead: { usage: usage(0, 0), usd: 0 },
  durationMillis: 1000 * (trial + 1),
  ...rest
})

const statuses = { "+": "passed", "-": "failed", "!": "error" }

/** Each case is a string with a mark for each trial: `+` passed, `-` failed, `!` an error and `.` not run. */
export const reportOf = (cases: Record<string, string> | ReadonlyArray<string>, rest: Partial<Trial> = {}) => {
  const entries = Object.entries(cases)
  return Report.make(
    { name: "shop", cases: entries.map(([id]) => ({ id })), trials: Math.max(...entries.map(([, all]) => all.length)) },
    entries.flatMap(([id, all]) =>
      [...all].flatMap((mark, at) => (mark === "." ? [] : trialOf(id, at, statuses[mark], rest)))
    )
  )
}

/** Would end an element, an attribute or a CDATA section, steer a terminal, or command a CI runner. */
export const awkward = `"'></details></style>]]><script>document.title="ran"</script><img src=x>&amp;\x1b[2J\0\ud800\uffff\u202e\n::error::forged`

/** A report with one text wherever a user's or a model's can be. */
export const reportSaying = (text: string) =>
  Report.make({ name: text, cases: [{ id: text }], trials: 3 }, [
    trialOf(text, 0, "failed", {
      models: [text],
      verdicts: [
        {
          grader: text,
          passed: false,
          message: text,
          judgedBy: text,
          differences: [{ table: text, expected: { [text]: text }, actual: { [text]: 1 } }]
        }
      ],
      transcript: [
        { type: "user", text },
        { type: "call", tool: text, arguments: { text }, result: text, isFailure: false }
      ]
    }),
    trialOf(text, 1, "error", { error: text })
  ])

export const wrongOrder: Partial<Trial> = {
  verdicts: [
    {
      grader: "state",
      passed: false,
      message: "3 rows differ.",
      differences: [
        { table: "orders", expected: { id: "o1", status: "cancelled" }, actual: { id: "o1", status: "open" } },
        { table: "refunds", expected: { order_id: "o1", cents: 1250 } },
        { table: "refunds", actual: { order_id: "o2", cents: 9900 } }
      ]
    },
    { grader: "judge", passed: false, message: "It never apologised.", judgedBy: "scripted:judge" },
    { grader: "noRefusals", passed: true }
  ],
  transcript: [
    { type: "user", text: "Cancel my order of the blue mug." },
    { type: "reasoning", text: "It is probably the newest." },
    {
      type: "call",
      tool: "cancel_order",
      arguments: { id: "o2" },
      result: { id: "o2", status: "cancelled" },
      isFailure: false,
      approval: "approved"
    },
    { type: "agent", text: "I have cancelled it." }
  ]
}
