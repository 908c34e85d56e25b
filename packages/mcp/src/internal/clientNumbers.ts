// Servers in Python, Go and Rust write 64-bit ids as JSON numbers, which `JSON.parse` rounds.

const digitsOf = (numeral: string) => numeral.replace(/e.*|\D/gi, "").replace(/^0+|(?<!0)0+$/g, "")

const isExact = (numeral: string) =>
  /^-?\d+$/.test(numeral)
    ? Number.isSafeInteger(Number(numeral))
    : digitsOf(numeral) === digitsOf(String(Number(numeral)))

const longNumeral = /(?:^|[:,[])\s*-?(?:[\d.]{16}|[\d.]+e)/i

/** JSON text in which each number that would be rounded is a string of its digits. */
export const keepDigits = (json: string): string => {
  if (!longNumeral.test(json)) return json
  let isInString = false
  return json.replace(/\\.|"|-?\d[\d.e+-]*/gi, (token) => {
    if (token === '"') isInString = !isInString
    return isInString || !/^[-\d]/.test(token) || isExact(token) ? token : `"${token}"`
  })
}
