import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync
} from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Effect, Layer } from "effect"
import { AiError } from "effect/ai"
import { Store } from "effect-spec-agents/store"
import { afterAll, expect, it } from "vitest"
import { reportOf } from "../../evals/test/madeUp.ts"
import { serverUrl } from "../../store/test/databases.ts"
import { bank, deposit } from "./bank.ts"
import { run } from "./running.ts"

const root = mkdtempSync(join(tmpdir(), "cli-eval-"))
afterAll(() => rmSync(root, { recursive: true }))

const store = Store.layerConfig()
const env = serverUrl ? { DATABASE_URL: serverUrl } : {}

const caseOf = (cents: number, grader = "called") => ({
  id: `pay ${cents}`,
  principal: "ada",
  user: `Pay in ${cents}.`,
  expect: { [grader]: [{ tool: "deposit", arguments: { cents } }] }
})

/** A folder with so many cases, and a way to run them on a scripted model. */
const project = (count: number, grader?: "state") => {
  const folder = mkdtempSync(join(root, "project-"))
  const at = (name: string) => join(folder, name)
  const cases = Array.from({ length: count }, (_, index) => `${JSON.stringify(caseOf(index + 1, grader))}\n`)
  writeFileSync(at("bank.jsonl"), cases.join(""))
  return {
    at,
    saved: () => JSON.parse(readFileSync(at("out/report.json"), "utf8")),
    evaluate: (script, flags: string | Array<string> = [], stdio = {}) => {
      const rest = typeof flags === "string" ? flags.split(" ") : flags
      return run(bank(store, script), ["eval", at("bank.jsonl"), "--out", at("out"), ...rest], "", env, stdio)
    }
  }
}

const usage = { inputTokens: 40, outputTokens: 10 }

/** Pays in what `amount` makes of the number in the prompt. */
const paying =
  (amount: (asked: number) => number) =>
  ({ prompt, results }) =>
    results.length > 0 ? { text: "Done.", usage } : { calls: [deposit(amount(Number(/\d+/.exec(prompt))))], usage }

const right = paying((asked) => asked)

it("eval shows the rows that differ, writes its three files, and exits by the thresholds", async () => {
  const { evaluate, at, saved } = project(2, "state")
  const wrongOnTwo = paying((asked) => (asked === 2 ? 200 : asked))
  const { code, out, errors } = await evaluate(wrongOnTwo)
  expect(code).toBe(13)
  expect(out).toMatch(/Failed: pay 2.*cents is 300, and should be 102.*Pay in 2\..*Pass rate +50%.*160 in, 40 out/s)
  expect(errors).toMatch(/^1\/2 .*\n2\/2 {2}1 passed, 1 failed, 0 errors\neval_failed: 1 trial failed\.\n$/)
  expect(readdirSync(at("out")).sort()).toEqual(["junit.xml", "report.html", "report.json"])
  expect(saved()).toMatchObject({
    suite: "bank",
    passed: 1,
    failed: 1,
    trials: [{ caseId: "pay 1" }, { caseId: "pay 2" }]
  })

  const lenient = await evaluate(wrongOnTwo, "--continue --min-pass-rate 50% --json")
  expect([lenient.code, JSON.parse(lenient.out)]).toMatchObject([
    0,
    { passRate: { rate: 0.5 }, outcome: { status: "passed" } }
  ])
})

it("a comparison of real trials catches an agent that was made worse, and does not flag an equal one", async () => {
  const { evaluate, at } = project(2)
  // The two cases take turns, so the odd trials are those of the first.
  const slippingIn = (...trials: Array<number>) => {
    let trial = 0
    return paying((asked) => (trials.includes(++trial) ? asked * 100 : asked))
  }
  const flags = ["--trials", "4", "--concurrency", "1", "--json"]
  await evaluate(slippingIn(1), flags)
  copyFileSync(at("out/report.json"), at("baseline.json"))
  const against = async (script) => {
    const { code, out } = await evaluate(script, [...flags, "--baseline", at("baseline.json")])
    const { comparison } = JSON.parse(out.split("\n")[0])
    return { code, verdict: comparison.verdict, hasWorseCases: comparison.worse.length > 0 }
  }
  expect(await against(slippingIn(2))).toEqual({ code: 0, verdict: "within_noise", hasWorseCases: true })
  expect(await against(slippingIn(1, 2, 3, 4, 6, 7, 8))).toEqual({ code: 13, verdict: "worse", hasWorseCases: true })
})

it("a budget stops a run, and --continue pays only for what is left", async () => {
  const { evaluate, saved } = project(2)
  let trials = 0
  const counting = paying((asked) => (trials++, asked))
  const stopped = await evaluate(counting, "--trials 2 --concurrency 1 --budget-tokens 150 --min-pass-rate 0.1")
  expect(stopped).toMatchObject({
    code: 14,
    errors: expect.stringMatching(/--continue.*budget.*2 trials still to do/is)
  })
  expect(saved()).toMatchObject({ passed: 2, notRun: 2 })
  for (const flags of [
    ["--trials", "1"],
    ["--case", "pay 1"]
  ]) {
    expect(await evaluate(counting, ["--continue", ...flags])).toMatchObject({ code: 2 })
  }
  expect(await evaluate(counting, "--continue --budget-tokens 150")).toMatchObject({ code: 14 })
  expect(await evaluate(counting, "--continue")).toMatchObject({ code: 0 })
  expect([trials, saved()]).toMatchObject([4, { passed: 4, notRun: 0, cost: { usage: { outputTokens: 80 } } }])
})

it("a provider's outage is an error and no failure, and --continue tries it again", async () => {
  const { evaluate, saved } = project(2)
  const error = AiError.make({
    module: "Test",
    method: "stream",
    reason: new AiError.InternalProviderError({ description: "Overloaded" })
  })
  const ending = await evaluate((request) =>
    request.prompt.includes("2") && request.results.length > 0 ? { error } : right(request)
  )
  expect(ending).toMatchObject({
    code: 14,
    errors: expect.stringContaining("eval_inconclusive: 1 trial ended in an error")
  })
  expect(saved()).toMatchObject({ passed: 1, failed: 0, errors: 1, passRate: { rate: 1 } })
  expect(await evaluate(right, "--continue")).toMatchObject({ code: 0 })
  await evaluate(right, "--continue")
  expect(saved()).toMatchObject({ passed: 2, errors: 0, cost: { usage: { outputTokens: 50 } } })
})

it("an edited case is tried afresh by --continue, and not compared with the baseline", async () => {
  const { evaluate, at, saved } = project(2)
  await evaluate(right)
  copyFileSync(at("out/report.json"), at("baseline.json"))
  const cases = [caseOf(1), { ...caseOf(2), user: "Pay in 3." }, caseOf(4)]
  writeFileSync(at("bank.jsonl"), cases.map((one) => JSON.stringify(one)).join("\n"))
  const { code, out, errors } = await evaluate(right, ["--continue", "--baseline", at("baseline.json")])
  expect(errors).toMatch(/tried afresh: "pay 2"\n.*left out: "pay 4"\n/)
  expect(out).toMatch(/Edited since the baseline, and so not compared: pay 2\n.*100% on 1 case/)
  expect([code, saved()]).toMatchObject([0, { passed: 1, failed: 1, replaced: [{ caseId: "pay 2" }] }])
})

it("--setup applies a folder of migrations in order, each as its own transaction, and then a file", async () => {
  const { evaluate, at, saved } = project(1, "state")
  const files = {
    "migrations/2_kinds/migration.sql": "create type kind as enum ('plain');",
    "migrations/2_kinds/down.sql": "drop type kind;",
    "migrations/9_gold/migration.sql": "BEGIN;\nalter type kind add value 'gold';\nCOMMIT;",
    "migrations/10_accounts/migration.sql": `create table accounts (owner text primary key, cents int, password text,
      kind kind default 'gold');\nCREATE INDEX CONCURRENTLY on accounts (kind);`,
    "migrations/migration_lock.toml": "provider = 'postgresql'",
    "seed.sql": "\uFEFFinsert into accounts values ('ada', 5000) -- no end of line"
  }
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(join(at(name), ".."), { recursive: true })
    writeFileSync(at(name), text)
  }
  await evaluate(
    paying(() => 2),
    ["--setup", at("migrations"), "--setup", at("seed.sql")]
  )
  expect(saved().trials[0].verdicts[0].differences).toMatchObject([{ expected: { cents: 5001, kind: "gold" } }])

  expect((await evaluate(right, ["--setup", at("seed.sql")])).errors).toMatch(/seed\.sql: .*"accounts" does not exist/)
  expect(await evaluate(right, ["--setup", at("out")])).toMatchObject({
    code: 2,
    errors: expect.stringContaining("no .sql")
  })
  expect(await evaluate(right, ["--setup", at("none")])).toMatchObject({
    code: 2,
    errors: expect.stringContaining("no such")
  })
})

it("a terminal gets a bar, for the chosen cases, that is drawn over and then taken away", async () => {
  const { errors } = await project(3).evaluate(right, ["--case", "pay 1", "--case", "pay 3"], {
    stderrIsTerminal: Effect.succeed(true)
  })
  expect(errors).toMatch(/░{20} 0\/2.*█{10}░{10} 1\/2.*█{20} 2\/2/s)
  expect(errors).not.toContain("\n")
  expect(errors.endsWith("\r\x1b[2K")).toBe(true)
})

it("an app that does not start leaves the last report as it was", async () => {
  const { at, saved } = project(1)
  mkdirSync(at("out"))
  writeFileSync(at("out/report.json"), JSON.stringify(reportOf(["+"])))
  const broken = bank(Layer.provide(store, Layer.effectDiscard(Effect.fail(new Error("No key.")))), right)
  const ending = await run(broken, ["eval", at("bank.jsonl"), "--out", at("out")], "", env)
  expect(ending).toMatchObject({ code: 10, errors: expect.stringContaining("No key.") })
  expect(saved()).toMatchObject({ passed: 1 })
})

it.each([
  ["--min-pass-rate 90", /0\.9 or 90%/],
  ["--trials 0", /above 0/],
  ["--budget 1,50", /such as 2\.50/],
  ["--case pay", /no case "pay"/],
  ["--agent nobody", /agents: teller/],
  ["--continue", /no run to continue/],
  ["--baseline @absent.json", /no file .*absent\.json/],
  ["--baseline @bank.jsonl", /not the report\.json/],
  ["--baseline @other.json", /suite "shop"/],
  ["--baseline @out/report.json", /its own baseline/]
])("eval %s is refused with the cure, before any trial", async (flags, cure) => {
  const { evaluate, at } = project(1)
  writeFileSync(at("other.json"), JSON.stringify(reportOf(["+"])))
  const ending = await evaluate(
    [],
    flags.split(" ").map((word) => (word.startsWith("@") ? at(word.slice(1)) : word))
  )
  expect(ending).toEqual({ code: 2, out: "", errors: expect.stringMatching(cure) })
  expect(existsSync(at("out"))).toBe(false)
})

it("a folder that cannot be written is refused before any trial", async () => {
  const { evaluate, at } = project(1)
  writeFileSync(at("out"), "")
  expect(await evaluate([])).toEqual({ code: 2, out: "", errors: expect.stringContaining("cannot be written") })
})

it.each([
  ["", /no cases/],
  [`${JSON.stringify(caseOf(1))}\n{"id":`, /bank\.jsonl:2/],
  [`${JSON.stringify(caseOf(1))}\n`.repeat(2), /pay 1/]
])("a file of cases that cannot be run is refused with the cause (%#)", async (text, cause) => {
  const { evaluate, at } = project(0)
  writeFileSync(at("bank.jsonl"), text)
  expect(await evaluate([])).toEqual({ code: 2, out: "", errors: expect.stringMatching(cause) })
})
