import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { type AnySpec, specInputSchema, specOutputSchema } from "effect-spec-agents"
import { unknownSpec } from "../internal/failure.ts"
import { fields } from "../internal/outline.ts"
import { write, writeJson } from "../internal/output.ts"
import type { Session, Subcommand } from "../internal/session.ts"

const entryOf = (spec: AnySpec, maxPageSize: number | undefined) => {
  const { name, kind, description, tags, destructive, idempotent, permissions, approval } = spec.definition
  const inputSchema = specInputSchema(spec, undefined, maxPageSize)
  const outputSchema = { client: specOutputSchema(spec, "client"), agent: specOutputSchema(spec, "agent") }
  const declared = { name, kind, description, tags, destructive, idempotent, permissions, approval }
  return { ...declared, inputSchema, outputSchema, untrusted: spec.definition.output.marked.untrusted }
}

const describe = (entry: ReturnType<typeof entryOf>): string => {
  const [client, agent] = [fields(entry.outputSchema.client) || "{}", fields(entry.outputSchema.agent) || "{}"]
  const kind = entry.kind === "service" ? (entry.destructive ? "destructive write" : "write") : "read"
  const lines = [
    `${entry.name} (${kind})`,
    entry.description,
    `caller       ${entry.permissions}`,
    entry.approval && `approver     ${entry.approval}`,
    `arguments    ${fields(entry.inputSchema) || "none"}`,
    `client sees  ${client}`,
    `agent sees   ${agent === client ? "the same fields" : agent}`,
    entry.untrusted.length > 0 && `untrusted    ${entry.untrusted.join(", ")}`
  ]
  return `${lines.filter(Boolean).join("\n  ")}\n`
}

/** The catalog, from the declarations alone. */
export const specs = (session: Session): Subcommand<"specs"> =>
  Command.make(
    "specs",
    { only: Argument.String("spec").pipe(Argument.withDescription("Show only this spec"), Argument.optional) },
    Effect.fnUntraced(function* ({ only }) {
      const app = yield* session.app
      const all = app.specs.specs.map((spec) => entryOf(spec, app.mount("cli").maxPageSize))
      const entries = all.filter(({ name }) => Option.isNone(only) || name === only.value)
      if (Option.isSome(only) && entries.length === 0) return yield* unknownSpec(app.specs.specs, only.value)
      yield* session.json ? writeJson(entries, true) : write(entries.map(describe).join("\n"))
    })
  ).pipe(Command.withDescription("List the specs: who may call each, and what each audience sees"))
