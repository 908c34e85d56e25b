import { Fault } from "./fault.ts"

/** An exact number in lowest terms. `d` is positive. */
export interface Fraction {
  readonly n: bigint
  readonly d: bigint
}

const mostDigits = 1000
const ceiling = 10n ** BigInt(mostDigits)
const tooLong = () => new Fault(`A number in it needs more than ${mostDigits} digits.`)

const magnitude = (n: bigint) => (n < 0n ? -n : n)

export const make = (n: bigint, d = 1n): Fraction => {
  if (d === 0n) throw new Fault("It divides by zero.")
  let [divisor, rest] = [magnitude(n), magnitude(d)]
  while (rest !== 0n) [divisor, rest] = [rest, divisor % rest]
  if (d < 0n) divisor = -divisor
  const lowest = { n: n / divisor, d: d / divisor }
  if (magnitude(lowest.n) >= ceiling || lowest.d >= ceiling) throw tooLong()
  return lowest
}

export const negate = ({ n, d }: Fraction): Fraction => ({ n: -n, d })
export const abs = ({ n, d }: Fraction): Fraction => ({ n: magnitude(n), d })
export const add = (a: Fraction, b: Fraction): Fraction => make(a.n * b.d + b.n * a.d, a.d * b.d)
export const multiply = (a: Fraction, b: Fraction): Fraction => make(a.n * b.n, a.d * b.d)
export const divide = (a: Fraction, b: Fraction): Fraction => make(a.n * b.d, a.d * b.n)
export const isLess = (a: Fraction, b: Fraction): boolean => a.n * b.d < b.n * a.d
export const floor = ({ n, d }: Fraction): Fraction => make((n < 0n ? n - d + 1n : n) / d)

const tenTo = (exponent: number): Fraction => {
  if (Math.abs(exponent) >= mostDigits) throw tooLong()
  return exponent < 0 ? { n: 1n, d: 10n ** BigInt(-exponent) } : { n: 10n ** BigInt(exponent), d: 1n }
}

/** Reads `12`, `-.5` or `1.5e-3`. */
export const parse = (text: string): Fraction => {
  const [mantissa = "", exponent = "0"] = text.toLowerCase().split("e")
  const [whole = "", decimals = ""] = mantissa.split(".")
  return multiply(make(BigInt(whole + decimals)), tenTo(Number(exponent) - decimals.length))
}

/** Halves go away from zero. */
export const round = (value: Fraction, decimals: number): Fraction => {
  const unit = tenTo(-decimals)
  const [n, d] = [magnitude(value.n) * unit.d, value.d * unit.n]
  const units = (2n * n + d) / (2n * d)
  return make((value.n < 0n ? -units : units) * unit.n, unit.d)
}

const withinRange = (value: number, isZero: boolean) => {
  if (Number.isFinite(value) && (isZero || Math.abs(value) >= 1e-307)) return value
  throw new Fault("A result in it is too large or too small; the range is 1e-307 to 1e308.")
}

/** The nearest double. Either part alone may be too large for one. */
export const toNumber = ({ n, d }: Fraction): number => {
  const shift = Math.max(0, 30 + String(d).length - String(n).length)
  return withinRange(Number(`${(n * 10n ** BigInt(shift)) / d}e-${shift}`), n === 0n)
}

/** Exact for a whole exponent, unless that takes too many digits. Otherwise it is as good as a double. */
export const power = (base: Fraction, exponent: Fraction): Fraction => {
  if (exponent.n < 0n) return power(divide(make(1n), base), negate(exponent))
  const digits = Math.max(String(base.n).length, String(base.d).length)
  if (exponent.d === 1n && exponent.n * BigInt(digits) < mostDigits / 2)
    return make(base.n ** exponent.n, base.d ** exponent.n)
  if (base.n < 0n && exponent.d !== 1n) throw new Fault("It takes a root of a negative number.")
  if (base.d === 1n && exponent.d === 1n && magnitude(base.n) > 1n && exponent.n < mostDigits * 4)
    return make(base.n ** exponent.n)
  // Near 1, a double keeps the distance from 1 far better than the base itself.
  const distance = add(abs(base), make(-1n))
  const size = isLess(abs(distance), make(1n, 2n))
    ? Math.exp(Math.log1p(toNumber(distance)) * toNumber(exponent))
    : toNumber(abs(base)) ** toNumber(exponent)
  const result = parse(withinRange(size, base.n === 0n).toPrecision(15))
  return base.n < 0n && exponent.n % 2n === 1n ? negate(result) : result
}
