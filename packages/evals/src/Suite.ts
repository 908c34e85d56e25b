import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { SqlClient } from "effect/sql/SqlClient"
import { DeclarationError } from "effect-spec-agents"
import type { Agent } from "effect-spec-agents/agent"
import type { App } from "effect-spec-agents/app"
import { withSubAgents } from "#agent"
import { nearestNames, type Outcome } from "#kernel"
import { namespaceOf } from "#tools"
import type { Case, Data, Model } from "./Case.ts"
import type { EvalError } from "./EvalError.ts"
import { runScript } from "./internal/data/changeLog.ts"
import { readSqlFiles } from "./internal/data/sqlFiles.ts"
import { failingAs } from "./internal/failure.ts"
import { fingerprintOf } from "./internal/fingerprint.ts"

const TypeId = "~effect-spec-agents/Suite"

/** The empty database, before the app first starts on it. */
export interface EmptyDatabase extends Pick<Data, "query"> {
  /** For a migration tool. The embedded database has none. */
  readonly url: string | undefined
}

/** Each entry of its `standIns`, `expect` and `graders` holds for every case that has none of that name. */
export interface Options extends Pick<Case, "standIns" | "expect" | "graders"> {
  readonly name: string
  readonly app: App.Any
  /** The app's first agent unless set. */
  readonly agent?: Agent.Any
  readonly cases: ReadonlyArray<Case>
  /** How often each case is tried. Once unless set. */
  readonly trials?: number
  /** The agent's model, in place of the app's. */
  readonly model?: Model
  /** The model that plays a user with a goal. The agent's unless set. */
  readonly userModel?: Model
  /** The model that judges. The agent's unless set. */
  readonly judgeModel?: Model
  /** Makes the tables and rows that the app does not make when it starts: SQL, an Effect, or a function. */
  readonly setup?:
    | string
    | Effect.Effect<unknown, unknown, SqlClient>
    | ((database: EmptyDatabase) => Outcome<unknown, unknown, SqlClient>)
  /** A URL on the app's server for a role that may create databases, if the role in `DATABASE_URL` may not. */
  readonly adminUrl?: string | undefined
  /** The tools, specs and MCP servers that run as they are, though they may reach out. */
  readonly allow?: ReadonlyArray<string>
  /** What the end state leaves out, as `table` or `table.column`. */
  readonly ignore?: ReadonlyArray<string>
  /** The columns that keep a list in order, each with the one that says whose list it is: `{ "lines.id": "order_id" }`. */
  readonly ordered?: Readonly<Record<string, string>>
}

/** An agent and the cases that it is tried on. */
export interface Suite extends Options {
  readonly [TypeId]: typeof TypeId
  readonly agent: Agent.Any
  /** A case's `fingerprint` changes when it is edited. */
  readonly cases: ReadonlyArray<Case & { readonly fingerprint: string }>
  readonly trials: number
}

/** A misspelt name in `notCalled` would pass for ever. */
const checkNames = ({ name, app, agent, cases, allow = [], ...shared }: Suite) => {
  const agents = withSubAgents([agent])
  const namespaces = agents.flatMap((it) => it.namespaces ?? [])
  const known = [...agents.flatMap(({ tools }) => tools), ...app.specs.specs.map((spec) => spec.definition)].map(
    (it) => it.name
  )
  const named = [shared, ...cases].flatMap(({ standIns = {}, expect: { called = [], notCalled = [] } = {} }) => [
    ...Object.keys(standIns),
    ...[...called, ...notCalled].map(({ tool }) => tool)
  ])
  const unknown = [...allow.filter((server) => !namespaces.includes(namespaceOf(server))), ...named].find(
    (tool) => !known.includes(tool) && !namespaces.some((start) => tool.startsWith(start))
  )
  if (unknown === undefined) return
  const [nearest] = nearestNames(unknown, known, 1)
  const cure = nearest ? `did you mean "${nearest}"?` : "remove it."
  throw new DeclarationError(name, `it names "${unknown}", which is no tool of "${agent.name}"; ${cure}`)
}

/**
 * Declares a suite. Nothing starts until it is run. It throws if two cases share an id, or one names an unknown tool.
 *
 * ```ts
 * export default Suite.make({
 *   name: "support",
 *   app,
 *   cases: [{ id: "chat", principal: "ada", user: "How are you?", expect: { state: [] } }]
 * })
 * ```
 */
export const make = (options: Options): Suite => {
  const { name, app, agent = app.agents[0], cases, trials = 1 } = options
  if (!agent) throw new DeclarationError(name, "its app has no agent; list one in App.make's agents.")
  if (!Number.isSafeInteger(trials) || trials < 1)
    throw new DeclarationError(name, "trials must be an integer of at least 1.")
  const ids = new Set<string>()
  for (const { id } of cases) {
    if (ids.has(id)) throw new DeclarationError(name, `two cases have the id "${id}"; rename one.`)
    ids.add(id)
  }
  const known = cases.map((testCase) => ({ ...testCase, fingerprint: fingerprintOf(options, testCase) }))
  const suite: Suite = { ...options, [TypeId]: TypeId, agent, cases: known, trials }
  checkNames(suite)
  return suite
}

/**
 * A `setup` that runs SQL files, each in one transaction. A folder stands for the migrations in it, at any depth and in
 * the order of their names. It throws if a path holds no SQL.
 *
 * ```ts
 * Suite.make({ name: "support", app, setup: Suite.sqlFiles("prisma/migrations", "seed.sql"), cases })
 * ```
 */
export const sqlFiles = (...paths: ReadonlyArray<string | URL>): Effect.Effect<void, EvalError, SqlClient> =>
  Effect.forEach(
    readSqlFiles(paths),
    ({ file, text }) => failingAs(file)(SqlClient.use((sql) => runScript(sql, text))),
    { discard: true }
  )

/** Whether a value came from `make`. */
export const isSuite = (value: unknown): value is Suite => Predicate.hasProperty(value, TypeId)
