// The first contender of a case is ours. Its ratio is to the fastest of the others, leaving out each `aside`, which is
// only shown. `module` is the file in cases/ whose `start` gets the case's `settings` and the contender's own fields.
// A case with a `target` has peers, and is run several times. The others are run once.
// `node` is the oldest major that a peer supports: below it the peer is still tried, and a failure is reported.

const ours = { name: "ours", library: "ours" }
const routers = [
  ours,
  { name: "oRPC", library: "orpc" },
  { name: "tRPC", library: "trpc" },
  { name: "oRPC, without z.compile", library: "orpc", compile: false, aside: true }
]
const agentPeers = [
  { name: "ai", library: "ai", node: 22 },
  { name: "@openai/agents", library: "openaiAgents", node: 22 },
  { name: "Mastra", library: "mastra", node: 22 },
  { name: "LangChain", library: "langchain" }
]

const loop = (rounds, tools, ratio, ...asides) => ({
  work: `A run of ${rounds} tool rounds with ${tools} tools and a scripted model`,
  module: "loop",
  settings: { rounds, tools },
  target: { ratio },
  contenders: [ours, ...agentPeers, ...asides]
})

// The server's work and the wait for its disk are part of the job, and are not in this process's CPU time.
const onPostgres = { database: true, clock: "wall" }

// `writing` is how many of the 20 tools write.
const stored = (work, settings, target) => ({
  ...onPostgres,
  work,
  module: "stored",
  settings: { ...settings, rounds: 10, tools: 20 },
  target,
  // The third durability, "exit", stores no round.
  contenders: [
    ours,
    { name: "LangGraph, async durability", library: "langgraph", durability: "async" },
    { name: "LangGraph, sync durability", library: "langgraph", durability: "sync" }
  ]
})

const history = {
  module: "history",
  contenders: [
    { name: "1,000 messages", messages: 1000 },
    { name: "10 messages", messages: 10 },
    { name: "1,000, summarized", messages: 1000, summaries: 4, aside: true }
  ]
}

const tableSizes = [
  { name: "1,000,000, all the caller's", rows: 1_000_000, own: 1_000_000 },
  { name: "1,000", rows: 1000, own: 1000 },
  { name: "1,000,000, 1,000 the caller's", rows: 1_000_000, own: 1000, aside: true }
]

export const cases = {
  dispatch: {
    work: "Sign-in check, 6 fields validated, a row looked up, owner check, 10 fields projected to 7",
    module: "dispatch",
    target: { ratio: 2.5 },
    contenders: routers
  },
  page: { work: "100 such rows, checked and presented", module: "page", target: { ratio: 2 }, contenders: routers },
  "loop-20": loop(10, 20, 1, { name: "ours, with each call priced", library: "ours", priced: true, aside: true }),
  "loop-200": loop(10, 200, 0.7),
  "loop-long": loop(100, 20, 0.7),
  stream: {
    work: "10,000 text deltas from a scripted model",
    module: "stream",
    target: { ratio: 0.3 },
    contenders: [ours, ...agentPeers]
  },
  http: {
    work: "dispatch over loopback HTTP: the server's CPU for a request",
    module: "http",
    target: { ratio: 0.9 },
    contenders: routers.filter(({ aside }) => !aside)
  },
  stored: stored(
    "A tool round on PostgreSQL, as a tenth of a run of 10",
    { writing: 0 },
    { ratio: 0.6, statements: 10 }
  ),
  "stored-write": stored(
    "The same, with a tool that locks and updates a row in a transaction",
    { writing: 20 },
    { ratio: 0.7, statements: 10 }
  ),
  "stored-write-far": stored("The same, with 2 ms added to each round trip", { writing: 20, delay: 2 }, {}),
  throughput: {
    ...stored(
      "A round of 50 conversations at once, half of them writing, on pools of 10",
      { writing: 10 },
      { ratio: 0.6 }
    ),
    module: "throughput",
    // Each is 500 rounds.
    samples: 3
  },
  step: { ...history, work: "A prompt and its answer in a conversation, in memory" },
  "step-stored": { ...history, ...onPostgres, work: "A prompt and its answer in a conversation, on PostgreSQL" },
  listing: {
    ...onPostgres,
    work: "The first page of conversations, without a count, as the console asks for it",
    module: "listing",
    contenders: [
      ...tableSizes,
      { name: "1,000,000, counted", rows: 1_000_000, own: 1_000_000, count: true, aside: true }
    ]
  },
  table: { ...onPostgres, work: "The first page of an indexed table", module: "table", contenders: tableSizes },
  import: {
    work: "Importing the kernel in a new process",
    module: "import",
    target: { ratio: 1.2 },
    contenders: [
      { name: "ours", modules: ["effect-spec-agents"] },
      { name: "effect/Effect and effect/Schema", modules: ["effect/Effect", "effect/Schema"] }
    ]
  },
  typecheck: {
    work: "Type-checking an app of 200 specs, with an agent and HTTP routes",
    module: "typecheck",
    clock: "wall",
    seconds: 10,
    contenders: [{ name: "ours" }]
  }
}
