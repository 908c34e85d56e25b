import { Result } from "effect"

const maxLength = 2000
const maxDepth = 50
/** Past this, a double cannot hold two decimals. */
const maxMagnitude = 1e13

class Fault extends Error {}

const compute = (expression: string): number => {
  if (expression.length > maxLength) throw new Fault(`It is longer than ${maxLength} characters; work it out in parts.`)
  const tokens = expression.match(/\d+\.?\d*|\.\d+|\S/gu) ?? []
  let at = 0

  const take = (...symbols: ReadonlyArray<string>) => (symbols.includes(tokens[at] ?? "") ? tokens[at++] : undefined)
  const expected = (what: string) =>
    new Fault(
      `Expected ${what}, but found ${at < tokens.length ? `"${tokens[at]}"` : "the end"}. Use only plain numbers, + - * / and parentheses.`
    )
  const bounded = (value: number) => {
    if (Math.abs(value) < maxMagnitude) return value
    throw new Fault("A number in it reaches 10,000,000,000,000, which is too large to keep two decimals.")
  }

  const factor = (depth: number): number => {
    if (depth > maxDepth) throw new Fault(`It nests more than ${maxDepth} deep; work it out in parts.`)
    const sign = take("+", "-")
    if (sign) return sign === "-" ? -factor(depth + 1) : factor(depth + 1)
    if (take("(")) {
      const value = sum(depth + 1)
      if (!take(")")) throw expected('")"')
      return value
    }
    if (!/\d/.test(tokens[at] ?? "")) throw expected("a number")
    return bounded(Number(tokens[at++]))
  }

  const product = (depth: number): number => {
    let value = factor(depth)
    for (let operator; (operator = take("*", "/"));) {
      const operand = factor(depth)
      if (operator === "/" && operand === 0) throw new Fault("It divides by zero.")
      value = bounded(operator === "*" ? value * operand : value / operand)
    }
    return value
  }

  const sum = (depth: number): number => {
    let value = product(depth)
    for (let operator; (operator = take("+", "-"));) {
      value = bounded(operator === "+" ? value + product(depth) : value - product(depth))
    }
    return value
  }

  const value = sum(0)
  if (at < tokens.length) throw expected("an operator")
  return value
}

/** The value of an expression of numbers, `+ - * /` and parentheses, to two decimals, or what is wrong with it. */
export const evaluate = (expression: string): Result.Result<number, string> => {
  try {
    return Result.succeed(Number(compute(expression).toFixed(2)))
  } catch (error) {
    if (error instanceof Fault) return Result.fail(error.message)
    throw error
  }
}
