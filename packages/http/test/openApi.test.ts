import { expect, it } from "@effect/vitest"
import { Validator } from "@seriousme/openapi-schema-validator"
import Ajv from "ajv/dist/2020.js"
import { ServiceSpec, SpecRegistry, Unrestricted } from "effect-spec-agents"
import { SpecsApi } from "effect-spec-agents/http"
import { using } from "./app.ts"
import { shop, specs } from "./shop.ts"

const document = SpecsApi.openApi(specs)
const schemaOf = (holder) => holder.content["application/json"].schema

it.each([
  ["every kind of spec", document],
  ["no specs", SpecsApi.openApi(SpecRegistry.make())]
])("an independent validator accepts the document of %s", async (_, document) => {
  const validator = new Validator()
  expect(await validator.validate(structuredClone(document))).toEqual({ valid: true })
  expect(validator.version).toBe("3.1")
})

it("each operation lists its spec's own errors and no other's", () => {
  const codes = ({ responses }, status) =>
    responses[status] && schemaOf(responses[status]).properties.error.properties.code.enum
  const { patch, get, delete: remove } = document.paths["/orders/{id}"]
  expect([409, 410, 429].map((status) => codes(patch, status))).toEqual([
    ["sold_out", "conflict"],
    ["shipped"],
    ["quota"]
  ])
  expect([409, 410, 429].map((status) => codes(get, status))).toEqual([["conflict"], undefined, undefined])
  expect(codes(remove, 403)).toContain("approval_required")
})

it("an operation has the x- keys of a front end, and its schemas have none", () => {
  const Wipe = ServiceSpec()("wipe", { description: "Wipe.", summary: "Wipe", confirm: "Sure?", category: "admin" })
    .permissions(Unrestricted)
    .service(async () => {})
  const { requestBody, ...operation } = SpecsApi.openApi(SpecRegistry.make(Wipe)).paths["/specs/wipe"].post
  expect(operation).toMatchObject({
    "x-destructive": true,
    "x-summary": "Wipe",
    "x-confirm": "Sure?",
    "x-category": "admin"
  })
  expect(() => new Ajv({ strict: true }).compile(schemaOf(requestBody))).not.toThrow()
  expect(document.paths["/orders/{id}"].get["x-destructive"]).toBe(false)
})

it("an argument is described once, where it is sent", () => {
  const { parameters, requestBody, security } = document.paths["/orders/{id}"].patch
  expect(parameters.map((it) => [it.name, it.in])).toEqual([
    ["id", "path"],
    ["Idempotency-Key", "header"]
  ])
  expect(Object.keys(schemaOf(requestBody).properties)).toEqual(["total", "fail"])
  expect(schemaOf(requestBody).required).toEqual(["total"])
  expect([security, document.paths["/specs/echo"].get.security]).toEqual([[{ bearer: [] }], [{}, { bearer: [] }]])
  expect(Object.keys(document.paths["/specs/change_order"])).toEqual(["post"])
})

it("the mount's server arguments and largest page show in the document", () => {
  const { paths } = SpecsApi.openApi(specs, {
    maxPageSize: 5,
    serverArguments: () => ({ change_order: { withheld: ["fail"] } })
  })
  expect(schemaOf(paths["/specs/change_order"].post.requestBody).properties).not.toHaveProperty("fail")
  expect(paths["/orders"].get.parameters.find(({ name }) => name === "limit").schema.maximum).toBe(5)
})

it(
  "real answers fit the served document, recursive ones too",
  using(shop, async ({ as }) => {
    expect((await as().get("/openapi.json")).body).toEqual(document)
    const ajv = new Ajv({ strict: false, validateFormats: false })
    const fits = (name, { status, body }) =>
      ajv.validate(
        { ...schemaOf(document.paths[`/specs/${name}`].post.responses[status]), components: document.components },
        body
      )
    const tree = { name: "a", children: [{ name: "b", children: [] }] }
    const changes = [{}, { id: 2 }, { id: "x" }, { fail: "sold_out" }, { fail: "bug" }].map((args) => [
      "change_order",
      { id: 1, total: 1, ...args }
    ])
    for (const [name, args] of [["echo", { tree }], ["list_orders", {}], ["delete_order", { id: 1 }], ...changes]) {
      expect(fits(name, await as("ann").post(`/specs/${name}`, args))).toBe(true)
    }
    expect(fits("echo", { status: 200, body: { tree: { name: "a", children: [{ name: 1 }] } } })).toBe(false)
  })
)

it(
  "the docs page loads nothing, and keeps descriptions as text",
  using(
    () => shop({ title: "</title><img src=x>" }),
    async ({ as }) => {
      const response = await as().send("GET", "/docs")
      const page = await response.text()
      expect(response.headers.get("content-type")).toBe("text/html; charset=utf-8")
      expect(response.headers.get("content-security-policy")).toContain("default-src 'none'")
      expect(page).not.toMatch(/<script|<img|https?:|url\(/)
      for (const text of ["&#60;script&#62;", "PATCH /orders/{id}", "sold_out: Sold out.", "<code>placedAt</code>"])
        expect(page).toContain(text)
    }
  )
)
