import { expect, layer } from "@effect/vitest"
import { Cause, Context, Effect, Layer, Schema } from "effect"
import {
  CallContext,
  FieldMarking,
  Paging,
  Permission,
  Principal,
  SelectorSpec,
  ServiceSpec,
  specInputSchema,
  specOutputSchema,
  SpecRegistry
} from "effect-spec-agents"
import { AgentConventions, RunContext, SpecToolset } from "effect-spec-agents/tools"
import { callTool, mount, openHost, toolsOf } from "./calling.ts"

class Project extends Context.Service<Project, { readonly key: string }>()("Project") {}

class ListBooks extends SelectorSpec<ListBooks>()("list_books", {
  kind: "list",
  description: "Books.",
  sorts: ["isbn"],
  presenter: Schema.Struct({
    isbn: Schema.String.pipe(FieldMarking.handle),
    title: Schema.String.pipe(FieldMarking.label),
    cost: Schema.Int.pipe(FieldMarking.hidden)
  })
})
  .selector(() => Effect.succeed(Paging.fromArray(["1", "2", "3"].map((isbn) => ({ isbn, title: "T", cost: 9 })))))
  .permissions(Permission.make(({ principal }) => principal.id === "ada")) {}

class Shelve extends ServiceSpec<Shelve>()("shelve", {
  description: "Shelve a book.",
  summary: "Shelve",
  confirm: "Shelve it?",
  category: "stock",
  reads: { shelf: Schema.String, force: Schema.optionalKey(Schema.Boolean) },
  presenter: Schema.Struct({ shelf: Schema.String }),
  atomic: false
})
  .permissions(Permission.SignedIn)
  .service(({ args }) => Effect.succeed(args)) {}

const maybe = Schema.optional(Schema.String)

class Where extends SelectorSpec<Where>()("where", {
  kind: "one",
  description: "Where a call comes from.",
  seeds: [Project],
  presenter: Schema.Struct({
    key: maybe,
    action: maybe,
    transport: maybe,
    ipAddress: maybe,
    idempotencyKey: maybe,
    url: maybe
  })
})
  .selector((_, { call }) => Project.useSync(({ key }) => ({ ...call, key, url: call.request?.url })))
  .permissions(Permission.SignedIn) {}

const books = SpecRegistry.make(ListBooks, Shelve)
const bob = { user: { id: "bob" } }

layer(Layer.merge(books.layer, Where.layer))((it) => {
  it("a tool carries its spec's metadata, input schema and the agent audience's output schema", () => {
    const { id, definitions } = SpecToolset.make(books)
    expect(id).toBe("spec-tools")
    expect(definitions).toMatchObject([
      { name: "list_books", description: "Books.", readOnly: true, destructive: false },
      {
        name: "shelve",
        readOnly: false,
        destructive: true,
        summary: "Shelve",
        confirm: "Shelve it?",
        category: "stock"
      }
    ])
    expect(definitions[0]!.inputSchema).toEqual(specInputSchema(ListBooks))
    expect(definitions[0]!.outputSchema).toEqual(specOutputSchema(ListBooks, "agent"))
    expect(JSON.stringify(definitions[0]!.outputSchema)).not.toContain("cost")
  })

  it("an unfit name or page size is refused at once", () => {
    expect(() => SpecToolset.make({ "list books": ListBooks })).toThrow("a name has 1 to 64 letters")
    expect(() => SpecToolset.make(books, { maxPageSize: 0 })).toThrow("maxPageSize must be an integer")
  })

  it.effect("a call is the agent's, under the name that the tool is offered by", () =>
    Effect.gen(function* () {
      const [tool] = yield* toolsOf(SpecToolset.make({ here: Where }))
      const calling = callTool(tool!, {}, { deps: { ...bob, ipAddress: "192.0.2.1" } })
      expect(yield* calling).toEqual({
        key: "app",
        action: "here",
        transport: "agent",
        ipAddress: "192.0.2.1",
        idempotencyKey: "key"
      })
    }).pipe(Effect.provideService(Project, { key: "app" }))
  )

  it.effect("isToolListed is asked for each run, and listing a tool grants nothing", () =>
    Effect.gen(function* () {
      const toolsFor = yield* mount(
        SpecToolset.make(books, {
          isToolListed: ({ name }) => Principal.useSync(({ id }) => id === "ada" || name === "list_books")
        })
      )
      const [adas, bobs] = [yield* toolsFor(), yield* toolsFor(bob)]
      expect([adas.length, bobs.map(({ name }) => name)]).toEqual([2, ["list_books"]])
      expect(yield* Effect.flip(callTool(bobs[0]!, {}, { deps: bob }))).toMatchObject({ code: "not_permitted" })
    })
  )

  it.effect("poolSeeds are built once, and released with the mount", () =>
    Effect.gen(function* () {
      const log: Array<string> = []
      const poolSeeds = Layer.effect(
        Project,
        Effect.acquireRelease(
          Effect.sync(() => ({ key: `pool ${log.push("built")}` })),
          () => Effect.sync(() => log.push("released"))
        )
      )
      yield* Effect.scoped(
        Effect.gen(function* () {
          const toolsFor = yield* mount(SpecToolset.make({ where: Where }, { poolSeeds }))
          for (const [tool] of [yield* toolsFor(), yield* toolsFor(bob)])
            expect(yield* callTool(tool!)).toMatchObject({ key: "pool 1" })
          expect(log).toEqual(["built"])
        })
      )
      expect(log).toEqual(["built", "released"])
    })
  )

  it.effect("callSeeds are built for each call, and may replace its request but not its transport", () =>
    Effect.gen(function* () {
      let built = 0
      const project = Layer.effect(
        Project,
        RunContext.useSync(({ deps }) => ({ key: `${deps.state} ${++built}` }))
      )
      const callSeeds = ({ name }: { readonly name: string }) =>
        Layer.merge(
          project,
          CallContext.layer({ transport: "http", request: { method: "GET", url: `/${name}`, headers: {} } })
        )
      const [tool] = yield* toolsOf(SpecToolset.make({ where: Where }, { callSeeds }))
      expect(yield* Effect.replicateEffect(callTool(tool!, {}, { deps: { ...bob, state: "blue" } }), 2)).toMatchObject([
        { key: "blue 1", url: "/where", transport: "agent" },
        { key: "blue 2" }
      ])
    })
  )

  it.effect("seeds cannot replace the principal", () =>
    Effect.gen(function* () {
      const [tool] = yield* toolsOf(SpecToolset.make(books, { callSeeds: () => Principal.layer({ id: "ada" }) }))
      expect(Cause.pretty(yield* Effect.flip(Effect.sandbox(callTool(tool!, {}, { deps: bob }))))).toContain(
        "has two sources"
      )
    })
  )

  it.effect("toolServerArguments are built for each run, left out of the schema, and not the model's to set", () =>
    Effect.gen(function* () {
      const toolsFor = yield* mount(
        SpecToolset.make(
          { shelve: Shelve },
          { toolServerArguments: ({ deps }) => ({ shelve: { bound: { shelf: deps.user.id }, withheld: ["force"] } }) }
        )
      )
      const [[adas], [bobs]] = [yield* toolsFor(), yield* toolsFor(bob)]
      expect(adas!.inputSchema.properties).toEqual({})
      expect([yield* callTool(adas!, { shelf: "top" }), yield* callTool(bobs!)]).toEqual([
        { shelf: "ada" },
        { shelf: "bob" }
      ])
    })
  )

  it.effect("maxPageSize lowers the page, in the schema too", () =>
    Effect.gen(function* () {
      const [tool] = yield* toolsOf(SpecToolset.make(books, { maxPageSize: 2 }))
      expect(tool!.inputSchema).toMatchObject({ properties: { limit: { maximum: 2, default: 2 } } })
      for (const args of [{}, { limit: 50 }])
        expect(yield* callTool(tool!, args)).toMatchObject({ items: [{ isbn: "1" }, { isbn: "2" }], hasNext: true })
    })
  )

  it.effect("shapePage and then renderOutput make the result that is stored, from nothing hidden", () =>
    Effect.gen(function* () {
      const stored: Array<unknown> = []
      const host = { ...openHost, beforeCommit: (result: unknown) => Effect.sync(() => void stored.push(result)) }
      const [list, shelve] = yield* toolsOf(
        SpecToolset.make(books, {
          shapePage: ({ items }) => items[0]!,
          renderOutput: (output, { name }) => [name, output]
        })
      )
      const results = [yield* callTool(list!, {}, { host }), yield* callTool(shelve!, { shelf: "top" }, { host })]
      expect(results).toEqual([
        ["list_books", { isbn: "1", title: "T" }],
        ["shelve", { shelf: "top" }]
      ])
      expect([stored, list!.outputSchema]).toEqual([results, undefined])
    })
  )

  it("a registry may be any object with a list of specs, and a record may name a tool specs", () => {
    const names = (from: SpecToolset.Specs) => SpecToolset.make(from).definitions.map(({ name }) => name)
    expect(names({ specs: [...books.specs] })).toEqual(["list_books", "shelve"])
    expect(names({ specs: books.specs[0]! })).toEqual(["specs"])
  })

  it("each convention is present only where a tool needs it, and can be replaced or dropped", () => {
    const [list, shelve] = SpecToolset.make(books).definitions
    const { render, defaults } = AgentConventions
    expect(render([{ traits: { paged: true, cursor: true } } as never])).toBe(defaults.cursor)
    expect([render([]), render([shelve!])]).toEqual(["", defaults.refusals])
    expect(render([list!, list!], { refusals: false, paging: "Turn pages." }).split("\n")).toEqual([
      "Turn pages.",
      defaults.ordering,
      expect.stringContaining('The values of "isbn" are ids.'),
      expect.stringContaining('call it by its "title".')
    ])
  })
})
