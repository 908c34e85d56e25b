import { Result } from "effect"
import { expect, it } from "vitest"
import { evaluate } from "../src/Arithmetic.ts"

it.each([
  ["2 + 3 * 4", 14],
  ["(2 + 3) * 4", 20],
  ["10 - 4 - 3", 3],
  ["100 / 5 / 2", 10],
  ["-(1.5 - .25) * -2", 2.5],
  ["2 / 3", 0.67],
  ["0.1 + 0.2", 0.3],
  [`${"(".repeat(50)}7${")".repeat(50)}`, 7]
])("arithmetic follows the usual precedence, to two decimals: %s", (expression, value) => {
  expect(evaluate(expression)).toEqual(Result.succeed(value))
})

it.each([
  ["divides by zero", "1 / (2 - 2)"],
  ['found "p"', "process.exit()"],
  ['found ","', "1,200 + 5"],
  ['Expected ")"', "(1 + 2"],
  ["Expected an operator", "1.2.3"],
  ["found the end", ""],
  ["too large", "99999999 * 99999999"],
  ["nests more than 50 deep", `${"(".repeat(51)}7${")".repeat(51)}`],
  ["nests more than 50 deep", `${"-".repeat(1000)}7`],
  ["longer than 2000 characters", "1+".repeat(500_000)]
])("a bad expression is refused with its cause: %s", (cause, expression) => {
  expect(evaluate(expression)).toEqual(Result.fail(expect.stringContaining(cause)))
})
