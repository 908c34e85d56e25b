import { expect, it } from "@effect/vitest"
import { Cause, Effect, Logger, Schema } from "effect"
import {
  ApprovalRequired,
  Conflict,
  NotFound,
  NotPermitted,
  Refusal,
  ServiceSpec,
  ServiceValidationError,
  Unrestricted
} from "effect-spec-agents"
import { call, defectOf, description, refused } from "./fixtures.ts"

class AlreadyShipped extends Schema.TaggedError<AlreadyShipped>()("AlreadyShipped", { carrierKey: Schema.String }) {}
class OverQuota extends Schema.TaggedError<OverQuota>()(
  "OverQuota",
  { message: Schema.String },
  { code: "quota", httpApiStatus: 429 }
) {}
class Undeclared extends Schema.TaggedError<Undeclared>()("Undeclared", { message: Schema.String }) {}

const errors = [AlreadyShipped, OverQuota]
const start = ServiceSpec<unknown>()("a", { description, errors }).permissions(Unrestricted)
const failing = (error: unknown) => start.service(() => Effect.fail(error as Conflict))

it.effect.each<[string, number, Error, string]>([
  ["unauthenticated", 401, NotPermitted.signIn(), "Sign in first."],
  ["not_permitted", 403, new NotPermitted(), "You are not permitted to do this."],
  ["approval_required", 403, new ApprovalRequired(), "This call needs approval."],
  ["not_found", 404, new NotFound({ message: "No such seat." }), "No such seat."],
  ["conflict", 409, new Conflict(), "This conflicts with the current state."],
  ["already_shipped", 409, new AlreadyShipped({ carrierKey: "secret" }), "Already shipped."],
  ["quota", 429, new OverQuota({ message: "Try tomorrow." }), "Try tomorrow."]
])("%s is %i, with a code and a message and nothing more", ([code, status, error, message]) =>
  Effect.map(refused(failing(error)), (refusal) => expect(refusal).toStrictEqual({ status, error: { code, message } }))
)

it.effect("invalid_arguments is 400, with its issues", () =>
  Effect.map(refused(failing(ServiceValidationError.at(["lines", 0, "sku"], "Sold out.", "sold_out"))), (refusal) =>
    expect(refusal).toEqual({
      status: 400,
      error: {
        code: "invalid_arguments",
        message: "lines[0].sku: Sold out.",
        issues: [{ path: ["lines", 0, "sku"], code: "sold_out", message: "Sold out." }]
      }
    })
  )
)

it.effect("a precondition may set its status", () =>
  Effect.gen(function* () {
    const spec = start
      .precondition({ code: "gone", reason: "Gone.", status: 410, holds: () => false })
      .service(Effect.succeed)
    expect(yield* refused(spec)).toEqual({ status: 410, error: { code: "gone", message: "Gone." } })
  })
)

it.effect("an undeclared error is a defect, even one that looks like the kernel's", () =>
  Effect.gen(function* () {
    for (const error of [new Undeclared({ message: "m" }), { _tag: "NotFound" }, "text"]) {
      expect(yield* defectOf(call(failing(error)))).toBe(String(error))
    }
  })
)

it.effect("anything else is internal, with no detail, and the log has the cause", () =>
  Effect.gen(function* () {
    const logged: Array<string> = []
    const logger = Logger.layer([Logger.make(({ cause }) => logged.push(Cause.pretty(cause)))])
    const causes = [
      Cause.fail(new Undeclared({ message: "hunter2" })),
      Cause.die(new Conflict({ message: "hunter2" })),
      Cause.combine(Cause.fail(new NotFound()), Cause.die("hunter2"))
    ]
    for (const cause of causes) {
      expect(yield* Effect.provide(Refusal.fromCause(cause, errors), logger)).toEqual({
        status: 500,
        error: { code: "internal", message: "Something went wrong." }
      })
    }
    yield* Effect.provide(Refusal.fromCause(Cause.fail(new NotFound())), logger)
    expect(logged).toEqual(causes.map(() => expect.stringContaining("hunter2")))
  })
)
