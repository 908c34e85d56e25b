import { expect, it } from "vitest"
import { asStored } from "../src/internal/memoryStore/jsonCopy.ts"

it("the memory store changes a value exactly as JSON does", () => {
  const odd = [undefined, NaN, -0, Infinity, new Date(0), new Map([[1, 2]]), () => 1, Symbol("s"), Object("text")]
  const others = [{ toJSON: () => 1 }, JSON.parse('{"__proto__":{"a":1}}'), Object.create(null), "\ud800", [[{}]], null]
  for (const item of [...odd, ...others]) {
    const value = { item, items: [item] }
    expect(asStored(value)).toStrictEqual(JSON.parse(JSON.stringify(value)))
    expect(asStored([item])).toStrictEqual(JSON.parse(JSON.stringify([item])))
  }
  expect(() => asStored({ big: 1n })).toThrow(TypeError)
})
