import { describe, expect, it } from "@effect/vitest"
import { Effect, Random } from "effect"
import { Comparison, Report, Thresholds } from "effect-spec-agents/evals"
import { reportOf, trialOf } from "./madeUp.ts"

const seeded = (seed: string) => {
  const random = Effect.runSync(Random.withSeed(Effect.service(Random.Random), seed))
  return () => random.nextDoubleUnsafe()
}
const times = <A>(length: number, make: (at: number) => A) => Array.from({ length }, (_, at) => make(at))
const shareOf = (rounds: number, holds: () => boolean) => times(rounds, holds).filter(Boolean).length / rounds

/** A run of a simulated agent that passes each case with its own chance. */
const simulate = (next: () => number, chances: ReadonlyArray<number>, trials: number) =>
  reportOf(chances.map((chance) => times(trials, () => (next() < chance ? "+" : "-")).join("")))

const marks = (passed: number, graded: number) => "+".repeat(passed).padEnd(graded, "-")

describe("a report", () => {
  it("gives pass^k as the chance that k of a case's trials all pass", () => {
    const { passK, passRate } = reportOf(["++++", "+++-", "+-+-", "----"])
    const expected = [9 / 16, (1 + 1 / 2 + 1 / 6) / 4, (1 + 1 / 4) / 4, 1 / 4]
    expect(passK.map(({ rate }) => rate)).toEqual(expected.map((rate) => expect.closeTo(rate, 12)))
    expect(passRate).toEqual(passK[0])
  })

  it("counts errors and trials that were not run as neither passed nor failed, and each case alike", () => {
    const report = reportOf({ a: "+!!!", b: "+---", c: "!!..", d: "...." })
    expect(report).toMatchObject({ passed: 2, failed: 3, errors: 5, notRun: 6, passRate: { rate: 0.625, cases: 2 } })
    expect(report.passK.map(({ cases }) => cases)).toEqual([2, 1, 1, 1])
    expect(reportOf(["!!"])).toMatchObject({ passRate: null, passK: [], millis: { median: 0 } })
  })

  it("adds up tokens, cost and time, and has no cost where a model has no price", () => {
    const { cost, millis, trials } = reportOf(["++-!"])
    expect(cost).toMatchObject({ usage: { inputTokens: 2000, outputTokens: 400 }, usd: 0.04 })
    expect(millis).toEqual({ median: 2000, p95: 3000, total: 6000 })
    const unpriced = { ...trials[0], cost: { ...cost, usd: null } }
    expect(Report.make({ name: "", cases: [{ id: "0" }], trials: 4 }, [...trials, unpriced]).cost.usd).toBe(null)
  })

  it("keeps the later of a trial that was run twice, in the order of the cases, and none that was not asked for", () => {
    const given = [trialOf("b", 1, "error"), trialOf("b", 0, "failed"), trialOf("a", 0, "passed")]
    const { trials } = Report.make({ name: "", cases: [{ id: "a" }, { id: "b" }], trials: 2 }, [
      ...given,
      trialOf("b", 1, "passed"),
      trialOf("a", 2, "failed"),
      trialOf("gone", 0, "failed")
    ])
    expect(trials.map(({ caseId, trial, status }) => caseId + trial + status)).toEqual([
      "a0passed",
      "b0failed",
      "b1passed"
    ])
  })

  it("keeps the cost of an error that was tried again and of an edited case, but not in the average", () => {
    const dear = { cost: { ...trialOf("a", 0, "error").cost, usd: 1 } }
    const replaced = [trialOf("a", 0, "error", dear), trialOf("b", 0, "passed", dear)]
    const cases = [
      { id: "a", fingerprint: "first" },
      { id: "b", fingerprint: "second" }
    ]
    const given = [...replaced, trialOf("a", 0, "passed")]
    expect(Report.make({ name: "", cases, trials: 1 }, given)).toMatchObject({ passed: 1, notRun: 1, replaced })
    const report = Report.make({ name: "", cases, trials: 1 }, [
      ...given,
      trialOf("b", 0, "passed", { fingerprint: "second" })
    ])
    expect(report.cost.usd).toBeCloseTo(2.02)
    expect(Thresholds.check(report, { maxUsdPerTrial: 0.01 }).status).toBe("passed")
  })

  it.effect("is read back from JSON as it was", () =>
    Effect.gen(function* () {
      const report = reportOf({ a: "+-!." })
      expect(yield* Report.fromJson(JSON.stringify(report))).toEqual(report)
    })
  )

  it("has the Agresti-Coull interval for one trial of each case, and no narrower one for repeats that end alike", () => {
    const cases = [...marks(15, 20)]
    expect(reportOf(cases).passRate).toMatchObject({ low: expect.closeTo(0.5275, 4), high: expect.closeTo(0.8919, 4) })
    expect(reportOf(cases.map((mark) => mark.repeat(10))).passRate).toEqual(reportOf(cases).passRate)
  })

  it.each([
    ["always pass or always fail", 0.5, (draw: number) => Math.round(draw)],
    ["are of every difficulty", 0.5, (draw: number) => draw],
    ["are easy but for a few hopeless ones", 0.873, (draw: number) => (draw < 0.1 ? 0 : 0.97)],
    ["are all as hard", 0.7, () => 0.7]
  ])("has an interval that holds the true rate about 95 times in 100, where cases %s", (name, truth, chanceOf) => {
    const next = seeded(name)
    for (const cases of [10, 30]) {
      const covered = shareOf(400, () => {
        const { low, high } = simulate(
          next,
          times(cases, () => chanceOf(next())),
          5
        ).passRate!
        expect(high - low).toBeLessThan(2 / Math.sqrt(cases))
        return low <= truth && truth <= high
      })
      expect(covered).toBeGreaterThan(0.93)
    }
  })
})

describe("a comparison", () => {
  const compare = (before, after) => Comparison.make(reportOf(before), reportOf(after))

  it("lists the cases that got worse and better, and those that it could not compare", () => {
    const comparison = compare(
      { same: "++--", down: "++++", lost: "++++", up: "+---", gone: "+", outage: "++" },
      { same: "-+!!", down: "+++-", lost: "----", up: "+++-", added: "-", outage: "!!" }
    )
    expect(comparison).toMatchObject({
      cases: 4,
      passRate: { before: 11 / 16, after: 0.5 },
      worse: [{ id: "lost", before: { passed: 4, graded: 4 }, after: { passed: 0, graded: 4 } }, { id: "down" }],
      better: [{ id: "up" }],
      onlyBefore: ["gone", "outage"],
      onlyAfter: ["added"]
    })
  })

  // The expected values are SciPy's: fisher_exact, binomtest, and a sum over products of hypergeom.pmf.
  it.each([
    ["one case", [marks(9, 10)], [marks(3, 10)], 0.0197666],
    ["one case with thousands of trials", [marks(1500, 2000)], [marks(1430, 2000)], 0.0136941],
    ["one trial of each case", [...marks(9, 11), "+"], [...marks(2, 11)].reverse().concat("+"), 0.0654297],
    ["thousands of cases", [...marks(2600, 5000)], [...marks(2400, 5000)].reverse(), 0.0048836],
    ["unequal numbers of trials", ["++++", "+++-", "+-", "++"], ["+---", "+--", "++--", "-----"], 0.0156657]
  ])("has the exact p-value for %s", (_, before, after, p) => {
    expect(compare(before, after)).toMatchObject({
      p: expect.closeTo(p, 6),
      verdict: p < 0.05 ? "worse" : "within_noise"
    })
    expect(compare(after, before)).toMatchObject({
      p: expect.closeTo(p, 6),
      verdict: p < 0.05 ? "better" : "within_noise"
    })
  })

  it("fails a case that broke, though another got as much better", () => {
    const after = reportOf({ refund: marks(0, 8), cancel: marks(8, 8) })
    const comparison = Comparison.make(reportOf({ refund: marks(8, 8), cancel: marks(0, 8) }), after)
    expect(comparison.verdict).toBe("within_noise")
    expect(Thresholds.check(after, { comparison }).reasons).toEqual([
      'The case "refund" got worse: 8/8 → 0/8, more than noise.'
    ])
  })

  /** How often the thresholds fail an agent whose chance on each case is `factor` times the baseline's. */
  const flagged = (cases: number, trials: number, factor: number) => {
    const next = seeded(`${cases} ${trials} ${factor}`)
    return shareOf(400, () => {
      const chances = times(cases, () => Math.min(1, 1.5 * Math.sqrt(next()) - 0.3 * next()) ** 2)
      const report = simulate(
        next,
        chances.map((chance) => chance * factor),
        trials
      )
      const comparison = Comparison.make(simulate(next, chances, trials), report)
      return Thresholds.check(report, { comparison }).status === "failed"
    })
  }

  // The manual quotes these figures.
  it.each([
    [50, 1, [1, 12, 39]],
    [50, 4, [2, 49, 97]],
    [10, 20, [2, 48, 90]]
  ])(
    "seldom flags an equal agent, and flags a worse one the more the worse it is: %i cases of %i trials",
    (cases, trials, percents) => {
      expect([1, 0.9, 0.8].map((factor) => Math.round(100 * flagged(cases, trials, factor)))).toEqual(percents)
    }
  )
})

describe("thresholds", () => {
  const unpriced = { cost: { ...reportOf(["+"]).cost, usd: null } }
  const against = (before, after) => ({ comparison: Comparison.make(reportOf(before), reportOf(after)) })

  it.each([
    ["passed", ["++", "++"], {}, ""],
    ["failed", ["++", "+-"], {}, "1 trial failed."],
    ["failed", ["++", "+-"], { maxUsdPerTrial: 1 }, "1 trial failed."],
    ["passed", ["++", "+-"], { minPassRate: 0.75 }, ""],
    ["passed", times(3, () => marks(7, 10)), { minPassRate: 0.7 }, ""],
    ["passed", ["--"], { minPassRate: 0 }, ""],
    ["failed", ["++", "+-"], { minPassRate: 0.8 }, "The pass rate is 75%, below the minimum of 80%."],
    ["failed", ["++", "+-"], { minPassK: 0.6 }, "pass^2 is 50%, below the minimum of 60%."],
    ["failed", ["++"], { maxUsdPerTrial: 0.005 }, "A trial costs $0.010 on average, above the maximum of $0.0050."],
    ["passed", ["+++-", "++++"], against(["++++", "++++"], ["+++-", "++++"]), ""],
    [
      "failed",
      ["+---", "+---"],
      against(["++++", "++++"], ["+---", "+---"]),
      "from 100% to 25% on 2 cases, which is worse"
    ],
    ["inconclusive", [..."-----"], against([..."+++++"], [..."-----"]), "too few trials"],
    ["passed", [..."++-"], against([..."+--"], [..."++-"]), ""],
    ["inconclusive", ["+-"], against({ other: "++" }, ["+-"]), "nothing to compare"],
    ["inconclusive", ["+!"], {}, "1 trial ended in an error, and none may."],
    ["passed", ["+!"], { maxErrors: 1 }, ""],
    ["inconclusive", ["+!"], { maxErrors: 1, minPassK: 0.5 }, "No case had all of its trials graded."],
    ["inconclusive", ["!!"], { maxErrors: 2, minPassRate: 0 }, "No trial was graded."],
    ["inconclusive", ["+."], { minPassRate: 0.1 }, "The run stopped with 1 trial still to do."]
  ])("give %s for %j (%#)", (status, cases, thresholds, reason) => {
    expect(Thresholds.check(reportOf(cases), thresholds)).toEqual({
      status,
      reasons: reason ? [expect.stringContaining(reason)] : []
    })
  })

  it("do not take an unknown cost for a low one", () => {
    expect(Thresholds.check(reportOf(["+"], unpriced), { maxUsdPerTrial: 1 }).status).toBe("inconclusive")
  })
})
