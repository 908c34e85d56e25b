import { expect, it } from "@effect/vitest"
import { Result } from "effect"
import { Xml } from "effect/encoding"
import { Comparison, Report, ReportFormat, Thresholds } from "effect-spec-agents/evals"
import { awkward, reportOf, reportSaying, trialOf, wrongOrder } from "./madeUp.ts"

const report = Report.make({ name: "shop", cases: [{ id: "cancel" }, { id: "track" }], trials: 2 }, [
  trialOf("cancel", 0, "passed"),
  trialOf("cancel", 1, "failed", wrongOrder),
  trialOf("track", 0, "error")
])

it("the terminal shows a failure's rows and transcript, errors apart, the figures and the comparison", () => {
  const comparison = Comparison.make(reportOf({ cancel: "++", track: "++" }), report)
  expect(ReportFormat.text(report, { comparison })).toMatchInlineSnapshot(`
    "Failed: cancel, trial 2
      failed     state: 3 rows differ.
      row        orders: a row differs: id "o1"
      field      status is "open", and should be "cancelled"
      row        refunds: a row is missing: {"order_id":"o1","cents":1250}
      row        refunds: a row should not be there: {"order_id":"o2","cents":9900}
      failed     judge (the opinion of the model scripted:judge): It never apologised.
      user       Cancel my order of the blue mug.
      call       cancel_order {"id":"o2"} (approved)
      result     {"id":"o2","status":"cancelled"}
      agent      I have cancelled it.

    Cases that failed, and how often they passed
      1/2        cancel

    Errors, which count as neither passed nor failed
      1 trial    The provider is overloaded.

    Suite shop: 2 cases, 2 trials each, on scripted:test
      Trials     1 passed, 1 failed, 1 error, 1 not run
      Pass rate  50% (95% interval 10.3% to 89.7%)
      pass^2     0% (0% to 83.3%)
      Tokens     3,000 in, 300 out
      Cost       $0.030
      Time       1.0 s a trial (median), 2.0 s (p95)

    Compared with the baseline
      worse      cancel: 2/2 → 1/2
      left out   Graded only in the baseline, and so not compared: track
      overall    The pass rate went from 100% to 50% on 1 case. That is too few trials to tell any change from noise; run more.
    "
  `)
})

it("the terminal's text stays short however much failed", () => {
  const transcript = Array.from({ length: 300 }, () => ({ type: "agent" as const, text: "word ".repeat(1000) }))
  const text = ReportFormat.text(reportOf(Array(200).fill("--"), { transcript }))
  expect(text.length).toBeLessThan(30_000)
  expect(text).toContain("and 180 more")
})

it("a pass rate that is nearly all or none is not shown as all or none", () => {
  expect(ReportFormat.text(reportOf([...Array(2999).fill("+"), "-"]))).toContain("Pass rate  99.9%")
})

it("no one's text steers the terminal or starts a line there", () => {
  const report = reportSaying(awkward)
  const text = ReportFormat.text(report, { comparison: Comparison.make(reportOf({ [awkward]: "++" }), report) })
  expect(text).not.toMatch(/(?!\n)[\p{Cc}\p{Cs}\u202e]|^\s*::/mu)
  expect(text).toContain("\\u001b[2J")
})

it("a difference inside a JSON column is shown by its path", () => {
  const row = (price: number) => ({ id: 7, legs: [{ note: "x".repeat(500), price: 1 }, { price }] })
  const differences = [{ table: "trips", expected: row(120), actual: row(95) }]
  const text = ReportFormat.text(reportOf(["-"], { verdicts: [{ grader: "state", passed: false, differences }] }))
  expect(text.match(/field .*/g)).toEqual(["field      legs.1.price is 95, and should be 120"])
})

const parse = (report) => Result.getOrThrow(Xml.parse(ReportFormat.junit(report)))

it("JUnit has a test for each trial, with failures, errors and skipped ones apart", () => {
  const [suite] = Xml.children(parse(report), "testsuite")
  expect(suite.attributes).toMatchObject({ name: "shop", tests: "4", failures: "1", errors: "1", skipped: "1" })
  const tests = Xml.children(suite, "testcase")
  expect(tests.map(({ attributes, children }) => [attributes.name, attributes.time, children[0]?.name])).toEqual([
    ["cancel, trial 1", "1.000", undefined],
    ["cancel, trial 2", "2.000", "failure"],
    ["track, trial 1", "1.000", "error"],
    ["track, trial 2", "0.000", "skipped"]
  ])
  expect(Xml.text(tests[1].children[0])).toMatch(/status is "open", and should be "cancelled".*blue mug/s)
})

it("anyone's text stays text in JUnit", () => {
  const names = (node) => (typeof node === "string" ? [] : [node.name, ...node.children.flatMap(names)])
  const root = parse(reportSaying(awkward))
  expect(names(root)).toEqual(names(parse(reportSaying("plain"))))
  expect(root.attributes.name).toContain(awkward.slice(0, awkward.indexOf("\x1b")))
})

it("anyone's text stays text on the page", () => {
  const tagsFor = (text: string) => {
    const report = reportSaying(text)
    const comparison = Comparison.make(reportOf({ [text]: "++", [`${text}2`]: "+" }), report)
    const outcome = { ...Thresholds.check(report), reasons: [text] }
    return ReportFormat.html(report, { comparison, outcome }).match(/[<>"]/g)
  }
  expect(tagsFor(awkward)).toEqual(tagsFor("plain"))
})

it.each([[["."]], [["!"]], [["+"]]])("a report of just %j shows no figure that is not a number", (cases) => {
  const report = reportOf(cases, { durationMillis: 0 })
  const options = { comparison: Comparison.make(report, report) }
  const all = ReportFormat.text(report, options) + ReportFormat.junit(report) + ReportFormat.html(report, options)
  expect(all).not.toMatch(/NaN|Infinity|undefined|null/)
})
