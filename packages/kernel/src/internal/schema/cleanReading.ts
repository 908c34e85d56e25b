import type * as SchemaAST from "effect/SchemaAST"
import type { ArgumentLimits } from "../../ArgumentLimits.ts"
import { Fault, readScalar } from "./scalars.ts"
import { alternatives, isNullable, type Shape, type ShapeOf } from "./shape.ts"

/**
 * Measures and reads arguments in one compiled pass, if they are well within their limits and fit their shape as they
 * stand. For all others it gives `undefined`, and `read` has the say: this refuses nothing and words no fault.
 */
export type CleanReading = (sent: unknown, limits: ArgumentLimits, bound: object) => unknown

// Bytes are counted from above. JSON spends at most six on a UTF-16 unit, and 25 on a number.
const mostBytes = (text: string) => 6 * text.length + 2
const mostNumberBytes = 25

/** The body of a `CleanReading`. Of a schema, only its field names enter the text, and those as JSON strings. */
const sourceOf = (root: Shape, constants: Array<unknown>): string => {
  const lines = ["let bytes = 0"]
  let count = 0
  const constant = (value: unknown) => `constants[${constants.push(value) - 1}]`
  const demand = (condition: string) => lines.push(`if (!(${condition})) return`)

  const emitObject = ({ fields }: ShapeOf<"object">, at: string, depth: number) => {
    const slots = [...fields]
      .filter(([, { server }]) => server !== "withheld")
      .map(([name, field]) => ({ ...field, key: JSON.stringify(name), local: `v${count++}` }))
    const cases = slots.map(({ server, key, local }) => (server ? "" : `case ${key}: ${local} = ${at}[key]; break;`))
    demand(`typeof ${at} === "object" && ${at} !== null && ${depth} < limits.maxDepth`)
    demand(`Object.getPrototypeOf(${at}) === Object.prototype && !Array.isArray(${at})`)
    lines.push(
      ...slots.map(({ server, key, local }) => `let ${local} = ${server ? `bound[${key}]` : "undefined"}`),
      `for (const key in ${at}) {`,
      `if (!Object.prototype.hasOwnProperty.call(${at}, key)) return`,
      `switch (key) { ${cases.join(" ")} default: return } }`,
      `bytes += ${slots.reduce((sum, { key }) => sum + mostBytes(key), 1)}`
    )
    for (const { shape, optional, key, local } of slots) {
      if (optional) lines.push(`if (${local} === undefined) { if (Object.hasOwn(${at}, ${key})) return } else {`)
      emit(shape, local, depth + 1)
      if (optional) lines.push("}")
    }
    // Keys keep their declared order, so the literal ends at the first that may be absent.
    const end = slots.findIndex(({ optional }) => optional)
    const leading = end < 0 ? slots : slots.slice(0, end)
    lines.push(`${at} = { ${leading.map(({ key, local }) => `${key}: ${local}`).join(", ")} }`)
    for (const { key, local } of slots.slice(leading.length)) {
      lines.push(`if (${local} !== undefined) ${at}[${key}] = ${local}`)
    }
  }

  const emitArray = (item: Shape, at: string, depth: number) => {
    const [copy, local] = [`v${count++}`, `v${count++}`]
    demand(`Array.isArray(${at}) && ${at}.length <= limits.maxItems && ${depth} < limits.maxDepth`)
    lines.push(`const ${copy} = []; bytes += 1 + ${at}.length`)
    lines.push(`for (let index = 0; index < ${at}.length; index++) { let ${local} = ${at}[index]`)
    demand("bytes <= limits.maxBytes")
    emit(item, local, depth + 1)
    lines.push(`${copy}.push(${local}) }`, `${at} = ${copy}`)
  }

  /** Leaves the reading of the variable `at` in that variable, or returns. */
  const emit = (shape: Shape, at: string, depth: number): unknown => {
    switch (shape.kind) {
      case "string":
        if (shape.isJsonText) break
        demand(`typeof ${at} === "string" && (bytes += 6 * ${at}.length + 2) <= limits.maxBytes`)
        return shape.holds
          ? demand(`!((${at} = readScalar(${constant(shape)}, ${at})) instanceof Fault)`)
          : demand(`!${at}.includes("\\0") && ${at}.isWellFormed()`)
      case "number":
        demand(`typeof ${at} === "number" && Math.abs(${at}) <= Number.MAX_SAFE_INTEGER`)
        if (shape.integer) demand(`Number.isInteger(${at})`)
        return lines.push(`bytes += ${mostNumberBytes}`)
      case "boolean":
        return lines.push(`if (typeof ${at} !== "boolean") return`, "bytes += 5")
      case "enum":
        demand(`${constant(shape.values)}.includes(${at})`)
        return lines.push(`bytes += typeof ${at} === "string" ? 6 * ${at}.length + 2 : ${mostNumberBytes}`)
      case "array":
        if (shape.elements.length > 0 || !shape.rest) break
        return emitArray(shape.rest, at, depth)
      case "object":
        if (shape.fields.has("__proto__")) break
        return emitObject(shape, at, depth)
      case "union": {
        const [only, another] = shape.members.filter(({ kind }) => kind !== "null")
        if (!only || another || !isNullable(shape) || alternatives(only).length > 1) break
        lines.push(`if (${at} === null) bytes += 4; else {`)
        emit(only, at, depth)
        return lines.push("}")
      }
    }
    return lines.push("return;")
  }

  emit(root, "sent", 0)
  return [...lines, "if (bytes <= limits.maxBytes) return sent"].join("\n")
}

const compile = (shape: Shape): CleanReading => {
  const constants: Array<unknown> = []
  const source = `return (sent, limits, bound) => {\n${sourceOf(shape, constants)}\n}`
  try {
    return new Function("constants", "readScalar", "Fault", source)(constants, readScalar, Fault)
  } catch (error) {
    // The platform forbids code from text.
    if (error instanceof EvalError) return () => undefined
    throw error
  }
}

/** It is compiled on first use, since an app declares more specs than one process calls. */
export const cleanReadingOf = (shape: Shape): CleanReading => {
  let compiled: CleanReading | undefined
  return (sent, limits, bound) => (compiled ??= compile(shape))(sent, limits, bound)
}

/** Whether a transformation may make an object, whose keys no reading of the JSON has seen. */
export const mayMakeObjects = (ast: SchemaAST.AST, isTransformed: boolean = false): boolean => {
  const within = (part: SchemaAST.AST) => mayMakeObjects(part, isTransformed || ast.encoding !== undefined)
  if (ast.encoding?.some(({ to }) => within(to))) return true
  switch (ast._tag) {
    case "Objects":
      return (
        isTransformed ||
        ast.encoding !== undefined ||
        [...ast.propertySignatures, ...ast.indexSignatures].some(({ type }) => within(type))
      )
    case "Arrays":
      return [...ast.elements, ...ast.rest].some(within)
    case "Union":
      return ast.types.some(within)
    default:
      return ast._tag === "Suspend" || ast._tag === "Declaration"
  }
}
