import * as R from "effect/Rational"
import { Fault } from "./fault.ts"
import * as F from "./fraction.ts"

const longest = 2000
const deepest = 50

const functions: Record<string, readonly [least: number, most: number, (...args: Array<R.Rational>) => R.Rational]> = {
  abs: [1, 1, R.abs],
  floor: [1, 1, (x) => F.round(x, 0, "floor")],
  ceil: [1, 1, (x) => F.round(x, 0, "ceil")],
  sqrt: [1, 1, (x) => F.power(x, F.half)],
  mod: [2, 2, (x, y) => R.subtract(x, R.multiply(y, F.round(F.divide(x, y), 0, "floor")))],
  min: [1, Infinity, (...all) => all.reduce((a, b) => R.min(a, b))],
  max: [1, Infinity, (...all) => all.reduce((a, b) => R.max(a, b))],
  round: [
    1,
    2,
    (x, decimals = R.fromBigInt(0n)) => {
      if (!R.isInteger(decimals)) throw new Fault("round takes a whole number of decimals.")
      return F.round(x, Number(decimals.numerator))
    }
  ]
}

export const syntax = `numbers, + - * / ^, parentheses, and ${Object.keys(functions).join(", ")}`

/** The value of an expression, by recursive descent. */
export const evaluate = (expression: string): R.Rational => {
  if (expression.length > longest) throw new Fault(`It is longer than ${longest} characters; work it out in parts.`)
  // In max(1,200) the comma could be either.
  if (/\d,\d{3}(?!\d)/.test(expression))
    throw new Fault('Write numbers without thousands separators, and put a space after a "," between arguments.')
  const tokens = expression.match(/(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[a-z]+|\*\*|\S/giu) ?? []
  let at = 0

  const take = (...symbols: ReadonlyArray<string>) => symbols.includes(tokens[at] ?? "") && ++at > 0
  const expected = (what: string) =>
    new Fault(`Expected ${what}, but found ${at < tokens.length ? `"${tokens[at]}"` : "the end"}. Use ${syntax}.`)
  const closed = <A>(inner: A) => {
    if (!take(")")) throw expected('")"')
    return inner
  }

  const operand = (depth: number): R.Rational => {
    if (take("(")) return closed(sum(depth + 1))
    const token = tokens[at]?.toLowerCase() ?? ""
    if (/\d/.test(token)) return F.parse(tokens[at++]!)
    if (!Object.hasOwn(functions, token)) throw expected("a number")
    at++
    if (!take("(")) throw expected('"("')
    const args = [sum(depth + 1)]
    while (take(",")) args.push(sum(depth + 1))
    const [least, most, apply] = closed(functions[token]!)
    if (args.length < least || args.length > most) throw new Fault(`${token} cannot take ${args.length} arguments.`)
    return F.bounded(apply(...args))
  }

  const factor = (depth: number): R.Rational => {
    if (depth > deepest) throw new Fault(`It nests more than ${deepest} deep; work it out in parts.`)
    if (take("+")) return factor(depth + 1)
    if (take("-", "−")) return R.negate(factor(depth + 1))
    const base = operand(depth)
    return take("^", "**") ? F.power(base, factor(depth + 1)) : base
  }

  const product = (depth: number): R.Rational => {
    let value = factor(depth)
    while (true) {
      if (take("*", "×")) value = F.bounded(R.multiply(value, factor(depth)))
      else if (take("/", "÷")) value = F.bounded(F.divide(value, factor(depth)))
      else return value
    }
  }

  const sum = (depth: number): R.Rational => {
    let value = product(depth)
    while (true) {
      if (take("+")) value = F.bounded(R.sum(value, product(depth)))
      else if (take("-", "−")) value = F.bounded(R.subtract(value, product(depth)))
      else return value
    }
  }

  const value = sum(0)
  if (at < tokens.length) throw expected("an operator")
  return value
}
