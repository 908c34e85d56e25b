import { expect, it } from "vitest"
import { Calculator } from "effect-spec-agents/builtins"
import { Toolset } from "effect-spec-agents/tools"
import { answer, refusal } from "./calling.ts"

const calculate = (expression: string, decimals?: number) =>
  answer(Toolset.make("t", [Calculator.make({ decimals })]), "calculate", { expression })

it.each([
  ["2 + 3 * 4", 14],
  ["10 - 4 - 3", 3],
  ["100 / 5 / 2", 10],
  ["-(1.5 - .25) * -2", 2.5],
  ["0.1 + 0.2", 0.3],
  ["2 / 3", 2 / 3],
  ["floor(1 / 3 * 3)", 1],
  ["-2^2", -4],
  ["2 ** 3 ** 2", 512],
  ["2^-2", 0.25],
  ["10^300 + 1 - 10^300", 1],
  ["6 × 7 ÷ 2 − 1", 20],
  ["1.5E3 + SQRT(16)", 1504],
  ["mod(-7, 3) + ceil(-1.5) + floor(-1.5)", -1],
  ["max(1, 200, abs(-300)) - min(4,5)", 296],
  ["round(1250, -2) + round(-2.5)", 1297],
  ["round(200000 * (1 + 0.05/12)^360, 2)", 893548.86],
  [`${"(".repeat(50)}7${")".repeat(50)}`, 7]
])("arithmetic is exact and follows the usual precedence: %s", async (expression, result) => {
  expect(await calculate(expression)).toEqual({ result })
})

it("decimals round halves away from zero", async () => {
  const results = await Promise.all(["1.005", "-1.005", "2 / 3", "-0.001"].map((it) => calculate(it, 2)))
  expect(results).toEqual([1.01, -1.01, 0.67, 0].map((result) => ({ result })))
})

it("a result that loses whole digits or promised decimals says so", async () => {
  expect(await calculate("99999999 * 999999999")).toMatchObject({ rounded: true })
  expect(await calculate("10^15 + 0.01", 2)).toEqual({ result: 1e15, rounded: true })
})

it.each([
  ["divides by zero", "1 / (2 - 2)"],
  ["divides by zero", "0^-1"],
  ['found "process"', "process.exit()"],
  ['found "constructor"', "constructor(1)"],
  ['found "%"', "15% * 80"],
  ["thousands separators", "max(1,200)"],
  ['Expected ")"', "(1 + 2"],
  ["Expected an operator", "1.2.3"],
  ["found the end", ""],
  ["cannot take 2", "abs(1, 2)"],
  ["negative", "sqrt(-1)"],
  ["too large", "9^9^9"],
  ["too small", "0.5^9999"],
  ["1000 digits", "1e999999999"],
  ["1000 digits", "round(1, 10^9)"],
  ["50 deep", `${"-".repeat(1000)}7`],
  ["2000 characters", "1+".repeat(100_000)]
])("a bad expression is refused with its cause: %s", async (cause, expression) => {
  expect(await calculate(expression)).toEqual(refusal("invalid_arguments", cause))
})
