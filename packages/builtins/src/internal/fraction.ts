import * as BigDecimal from "effect/BigDecimal"
import * as Option from "effect/Option"
import * as R from "effect/Rational"
import { Fault } from "./fault.ts"

// Effect's exact fractions, kept to a size at which each operation is quick.

const mostDigits = 1000
const ceiling = 10n ** BigInt(mostDigits)
const tooLong = () => new Fault(`A number in it needs more than ${mostDigits} digits.`)

export const one: R.Rational = R.fromBigInt(1n)
export const half: R.Rational = R.makeUnsafe(1n, 2n)

export const bounded = (value: R.Rational): R.Rational => {
  if (R.abs(value).numerator >= ceiling || value.denominator >= ceiling) throw tooLong()
  return value
}

export const divide = (a: R.Rational, b: R.Rational): R.Rational =>
  Option.getOrThrowWith(R.divide(a, b), () => new Fault("It divides by zero."))

/** Reads `12`, `-.5` or `1.5e-3`. */
export const parse = (text: string): R.Rational => {
  const decimal = Option.filter(BigDecimal.fromString(text), ({ scale }) => Math.abs(scale) < mostDigits)
  return bounded(R.fromBigDecimal(Option.getOrThrowWith(decimal, tooLong)))
}

export const round = (
  value: R.Rational,
  scale: number,
  mode: BigDecimal.RoundingMode = "half-from-zero"
): R.Rational => {
  if (Math.abs(scale) >= mostDigits) throw tooLong()
  return R.fromBigDecimal(R.toBigDecimal(value, { scale, mode }))
}

const withinRange = (value: number, isZero: boolean) => {
  if (Number.isFinite(value) && (isZero || Math.abs(value) >= 1e-307)) return value
  throw new Fault("A result in it is too large or too small; the range is 1e-307 to 1e308.")
}

export const toNumber = (value: R.Rational): number => withinRange(R.toNumberUnsafe(value), R.isZero(value))

/** Exact for a whole exponent, unless that takes too many digits. Otherwise it is as good as a double. */
export const power = (base: R.Rational, exponent: R.Rational): R.Rational => {
  if (R.isNegative(exponent)) return power(divide(one, base), R.negate(exponent))
  if (R.isInteger(exponent)) {
    const digits = Math.max(String(base.numerator).length, String(base.denominator).length)
    const most = R.isInteger(base) && R.abs(base).numerator > 1n ? mostDigits * 4 : mostDigits / 2 / digits
    if (exponent.numerator < most) return bounded(R.powUnsafe(base, Number(exponent.numerator)))
  } else if (R.isNegative(base)) throw new Fault("It takes a root of a negative number.")
  // Near 1, a double keeps the distance from 1 far better than the base itself.
  const distance = R.subtract(R.abs(base), one)
  const size = R.isLessThan(R.abs(distance), half)
    ? Math.exp(Math.log1p(toNumber(distance)) * toNumber(exponent))
    : toNumber(R.abs(base)) ** toNumber(exponent)
  const result = parse(withinRange(size, R.isZero(base)).toPrecision(15))
  return R.isNegative(base) && exponent.numerator % 2n === 1n ? R.negate(result) : result
}
