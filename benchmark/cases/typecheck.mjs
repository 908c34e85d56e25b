import assert from "node:assert/strict"
import { spawnSync } from "node:child_process"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { folder, root } from "../harness/install.mjs"
import { repeat } from "../work/repeat.mjs"

const app = join(folder, "node_modules", ".typecheck")
const resources = Array.from({ length: 50 }, (_, index) => index)

// Four specs, with a row, a service and an error of their own.
const resource = (n) => `
import { Context, Effect, Layer, Schema } from "effect"
import { FieldMarking, Paging, Permission, SelectorSpec, ServiceSpec } from "effect-spec-agents"

interface Row { id: number; ownerId: string; title${n}: string; status: "open" | "closed"; cents: number }
export class Rows extends Context.Service<Rows, Array<Row>>()("Rows${n}") {}
export const layer = Layer.succeed(Rows, [])
export class Locked extends Schema.TaggedError<Locked>()("Locked${n}", {}) {}

const Status = Schema.Literals(["open", "closed"])
const presenter = Schema.Struct({ id: Schema.Int, title${n}: Schema.String, status: Status, cents: FieldMarking.hidden(Schema.Int) })
const find = ({ id }: { id: number }) => Rows.useSync((rows) => rows.find((row) => row.id === id))
const IsOwner = Permission.row<{ ownerId: string }>(({ principal, instance }) => instance.ownerId === principal.id)

export class Get extends SelectorSpec<Get>()("get_${n}", { kind: "one", description: "One.", reads: { id: Schema.Int }, presenter })
  .selector(find)
  .permissions(IsOwner) {}

export class List extends SelectorSpec<List>()("list_${n}", { kind: "list", description: "All.", filters: { status: Status }, sorts: ["id"], presenter })
  .selector(({ status }) => Rows.useSync((rows) => Paging.fromArray(rows.filter((row) => row.status === status))))
  .permissions(IsOwner) {}

export class Edit extends ServiceSpec<Edit>()("edit_${n}", {
  description: "Edit one.",
  reads: { id: Schema.Int, title${n}: Schema.String, tags: Schema.Array(Schema.String), place: Schema.Struct({ city: Schema.String }) },
  presenter
})
  .instance(find)
  .permissions(IsOwner)
  .service(({ args, instance }) => Effect.succeed({ ...instance, title${n}: args.title${n} })) {}

export class Close extends ServiceSpec<Close>()("close_${n}", { description: "Close one.", reads: { id: Schema.Int }, presenter, errors: [Locked] })
  .instance(find)
  .permissions(IsOwner)
  .precondition({ code: "not_open", reason: "It is not open.", holds: ({ instance }) => instance.status === "open" })
  .service(({ instance }) => (instance.cents > 0 ? Effect.fail(new Locked()) : Effect.succeed(instance))) {}
`

const main = `
import { Effect, Layer } from "effect"
import { SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, SpecCapability } from "effect-spec-agents/agent"
import { Authentication, Server, SpecsApi } from "effect-spec-agents/http"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
${resources.map((n) => `import * as R${n} from "./resource${n}.js"`).join("\n")}

const specs = SpecRegistry.make(${resources.map((n) => `R${n}.Get, R${n}.List, R${n}.Edit, R${n}.Close`).join(", ")})
const Data = Layer.mergeAll(Transactor.layerNone, ${resources.map((n) => `R${n}.layer`).join(", ")})
const App = Layer.provide(specs.layer, Data)
const Support = Agent.make("support", { capabilities: [SpecCapability.make(specs)] })
const Rest = Layer.mergeAll(AgentStore.layerMemory, layerPrincipal("ada"), scriptedModel(["Hello."]).layer)

await Effect.runPromise(Effect.provide(Support.handle("Hello."), [App, Rest]))
const Routes = SpecsApi.layer(specs).pipe(Layer.provide([App, Authentication.layer(() => undefined)]))
await Effect.runPromise(Layer.launch(Server.layer(Routes)))

// The types must still refuse at this size: an unused directive is an error.
// @ts-expect-error The specs' Layer is missing.
await Effect.runPromise(Effect.provide(Support.handle("Hello."), Rest))
// @ts-expect-error The id is a number.
R49.Get.dispatch({ id: "1" })
`

const compilerOptions = { strict: true, target: "es2023", module: "nodenext", skipLibCheck: true, noEmit: true }

export const start = () => {
  const files = {
    "main.ts": main,
    ...Object.fromEntries(resources.map((n) => [`resource${n}.ts`, resource(n)])),
    "package.json": JSON.stringify({ type: "module" }),
    "tsconfig.json": JSON.stringify({ compilerOptions, files: ["main.ts"] })
  }
  mkdirSync(app, { recursive: true })
  for (const [name, text] of Object.entries(files)) writeFileSync(join(app, name), text)

  const tsc = join(root, "node_modules", "typescript", "bin", "tsc")
  return {
    cold: true,
    count: 1,
    run: repeat(() => {
      const { status, stdout, stderr } = spawnSync(process.execPath, [tsc, "-p", app], { encoding: "utf8" })
      assert.equal(status, 0, `The app does not compile:\n${(stdout + stderr).slice(0, 2000)}`)
    })
  }
}
