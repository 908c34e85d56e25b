import { readFileSync } from "node:fs"
import type * as Layer from "effect/Layer"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaIssue from "effect/SchemaIssue"
import { DeclarationError, type Principal } from "effect-spec-agents"
import type { PendingApproval } from "effect-spec-agents/agent"
import type { LanguageModel } from "effect/ai/LanguageModel"
import type { Outcome } from "#kernel"
import type { Cost, TranscriptEntry, TrialCall } from "./Trial.ts"

/** A call of a spec, by the name and with the arguments that it has over HTTP. */
export const Call = Schema.Struct({ tool: Schema.String, arguments: Schema.optionalKey(Schema.JsonObject) })
export type Call = typeof Call.Type

const Who = Schema.Union([
  Schema.String,
  Schema.StructWithRest(Schema.Struct({ id: Schema.String }), [Schema.JsonObject])
])
const Texts = Schema.Array(Schema.String)

/** A case as JSON, which is one line of a JSONL file. */
export const Json = Schema.Struct({
  id: Schema.NonEmptyString,
  /** Whom the agent works for: a principal, or just its id. */
  principal: Who,
  /** Calls that make the starting data, on top of what the app has when it starts. */
  given: Schema.optionalKey(Schema.Array(Call)),
  /** What the user says: one prompt, a script of several, or whatever a model makes of a goal. */
  user: Schema.Union([Schema.String, Texts, Schema.Struct({ goal: Schema.String })]),
  /** How every approval is decided. `approve` unless set. */
  approvals: Schema.optionalKey(Schema.Literals(["approve", "deny"])),
  /** The result of each tool that would reach out, by its name. */
  standIns: Schema.optionalKey(Schema.JsonObject),
  /** The ready-made graders. */
  expect: Schema.optionalKey(
    Schema.Struct({
      /** The data ends as it does after these calls. With none, it ends as it began. */
      state: Schema.optionalKey(Schema.Array(Call)),
      /** Each was made and succeeded, with at least these arguments. */
      called: Schema.optionalKey(Schema.Array(Call)),
      /** None was attempted. */
      notCalled: Schema.optionalKey(Schema.Array(Call)),
      says: Schema.optionalKey(Texts),
      noRefusals: Schema.optionalKey(Schema.Boolean),
      maxSteps: Schema.optionalKey(Schema.Int),
      maxUsd: Schema.optionalKey(Schema.Finite),
      /** A statement about the conversation that a model must find true. */
      judge: Schema.optionalKey(Schema.String)
    })
  )
})
export type Json = typeof Json.Type

/** A trial's copy of the data. */
export interface Data {
  /**
   * Calls a spec as the case's principal, or as another, with any approval granted. A call that is refused rejects with
   * `PromiseMount.Refused`.
   */
  readonly call: (tool: string, args?: object, as?: Principal) => Promise<Schema.JsonObject>
  /** Runs one SQL statement, as the role that made the copy. */
  readonly query: <Row extends object = Record<string, unknown>>(
    text: string,
    params?: ReadonlyArray<unknown>
  ) => Promise<ReadonlyArray<Row>>
}

/** Calls in order, or a function that makes its own. */
export type Calls = ReadonlyArray<Call> | ((data: Data) => Outcome<unknown, unknown>)

/** A trial's conversation so far. */
export interface Conversation {
  readonly caseId: string
  readonly trial: number
  readonly transcript: ReadonlyArray<TranscriptEntry>
  /** The calls of the agent and its sub-agents, in order. */
  readonly calls: ReadonlyArray<TrialCall>
  /** What the agent said at the end of each of its turns. */
  readonly replies: ReadonlyArray<string>
}

/** What a grader is given: the conversation, and the data as the agent left it. */
export interface Attempt extends Conversation, Data {
  readonly steps: number
  readonly cost: Cost
}

/** It passes with `true` or nothing. It fails with `false`, with the reason as text, or by a failed assertion. */
export type Grader = (attempt: Attempt) => Outcome<boolean | string | void, unknown>

/** The ready-made graders. */
export interface Expectations extends Omit<NonNullable<Json["expect"]>, "state"> {
  /** The data ends as it does after these calls. With none, it ends as it began. */
  readonly state?: Calls
}

/** A result, or a function from the call's arguments to one. That of an outside call is given the intent. */
export type StandIn = Schema.Json | ((input: never) => Outcome<unknown, unknown>)

export type Model = Layer.Layer<LanguageModel, unknown>

/** One task for the agent, and what must hold afterwards. It is a `Json` case that may also hold functions. */
export interface Case {
  readonly id: string
  readonly principal: Json["principal"] | Principal
  readonly given?: Calls
  /** A function gives each prompt in turn, and nothing once the user is done. */
  readonly user: Json["user"] | ((conversation: Conversation) => Outcome<string | undefined, unknown>)
  /** A function gives `true` to approve. It decides in place of whoever would be asked. */
  readonly approvals?: "approve" | "deny" | ((approval: PendingApproval) => Outcome<boolean, unknown>)
  readonly standIns?: Readonly<Record<string, StandIn>>
  readonly expect?: Expectations
  /** Graders of your own, by name. */
  readonly graders?: Readonly<Record<string, Grader>>
  /** The agent's model in each trial, such as a recording, in place of the suite's. */
  readonly model?: (trial: number) => Model
  /** With this, the case counts as edited only when this changes. It is for a computed case, as one with today's date. */
  readonly version?: string | number
}

const decode = Schema.decodeResult(Schema.fromJsonString(Json), { onExcessProperty: "error" })

const issuesOf = SchemaIssue.makeFormatterStandardSchemaV1({
  leafHook: (issue) =>
    issue._tag === "UnexpectedKey" ? "A case has no such field." : SchemaIssue.defaultLeafHook(issue)
})

const whatIsWrong = ({ issue }: Schema.SchemaError): string =>
  issuesOf(issue)
    .issues.map(({ path = [], message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message))
    .join("; ")

/**
 * Reads a file with one case on each line. It throws if a line is not a case, and says which.
 *
 * ```ts
 * Suite.make({ name: "support", app, cases: Case.readJsonl(new URL("cases.jsonl", import.meta.url)) })
 * ```
 */
export const readJsonl = (file: string | URL): ReadonlyArray<Json> =>
  new TextDecoder()
    .decode(readFileSync(file))
    .split("\n")
    .flatMap((line, index) =>
      line.trim() === ""
        ? []
        : Result.getOrThrowWith(
            decode(line),
            (error) => new DeclarationError(`${file}:${index + 1}`, whatIsWrong(error))
          )
    )
