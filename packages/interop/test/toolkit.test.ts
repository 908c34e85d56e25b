import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Logger, Schema, Stream } from "effect"
import { Principal, specInputSchema } from "effect-spec-agents"
import { Gatekeeper } from "#kernel"
import { AgentStore, Approvers, DecideApproval } from "effect-spec-agents/agent"
import { SpecToolkit } from "effect-spec-agents/interop"
import { type ScriptedCall, scriptedModel } from "effect-spec-agents/testing"
import { Chat, LanguageModel, Prompt, Tool, Toolkit } from "effect/ai"
import { ada, badArguments, bob, openShop, registry } from "./shop.ts"

const open = Effect.fnUntraced(function* (options: Parameters<typeof SpecToolkit.make>[1] = {}) {
  const { layer, log } = openShop()
  const specs = yield* Effect.provide(SpecToolkit.make(registry, options as {}), yield* Layer.build(layer))
  return { specs, log }
})

/** A chat in which a scripted model makes these calls, and then says "Done.". */
const chatting = Effect.fnUntraced(function* (calls: Array<ScriptedCall>, options?: Parameters<typeof open>[0]) {
  const { specs, log } = yield* open(options)
  const { toolkit, handlers } = yield* specs.forPrincipal(ada, { ipAddress: "127.0.0.9" })
  const [model, chat] = [scriptedModel([{ calls }, "Done."]), yield* Chat.empty]
  const say = (prompt: Prompt.RawInput) =>
    Effect.provide(chat.generateText({ prompt, toolkit }), [handlers, model.layer, Principal.layer(bob)])
  const asked = (yield* say("Go.")).content.filter((part) => part.type === "tool-approval-request")
  /** Answers every question, and gives the results that the model is then sent. */
  const results = (approved = true) => {
    const content = asked.map(({ approvalId }) => Prompt.makePart("tool-approval-response", { approvalId, approved }))
    const prompt = content.length > 0 ? [Prompt.makeMessage("tool", { content })] : []
    return Effect.map(say(prompt), () => model.requests[1]!.results)
  }
  return { asked, results, log, model }
})

const refusal = (code: string) => ({ isFailure: true, result: { error: { code } } })

describe("a registry as a Toolkit", () => {
  it.effect("offers the listed specs with the kernel's own schemas", () =>
    Effect.gen(function* () {
      const { model } = yield* chatting([], { isListed: ({ name }) => name === "cancel_order" })
      const parameters = specInputSchema(registry.get("cancel_order")!)
      expect(model.requests[0]!.tools).toEqual([{ name: "cancel_order", description: "Cancel an order.", parameters }])
    })
  )

  it.effect("calls as the stated principal on the agent transport, whoever is in the context", () =>
    Effect.gen(function* () {
      const { results } = yield* chatting([{ name: "who_am_i" }])
      expect(yield* results()).toEqual([
        { name: "who_am_i", isFailure: false, result: { id: "ada", transport: "agent", ip: "127.0.0.9" } }
      ])
    })
  )

  it.effect("reads arguments as dispatch does, and hides what agents may not see", () =>
    Effect.gen(function* () {
      const { results } = yield* chatting([{ name: "list_orders", arguments: { limit: "1", page: null } }])
      const page = { items: [{ id: 1, status: "open" }], page: 1, totalPages: 2, hasNext: true }
      expect((yield* results())[0]!.result).toEqual(page)
    })
  )

  it.effect.each([...badArguments, ["broken JSON", JSON.stringify('{"id":'), "invalid_json"]])(
    "refuses %s without asking anyone",
    ([, text, code]) =>
      Effect.gen(function* () {
        const { asked, results } = yield* chatting([{ name: "cancel_order", arguments: JSON.parse(text) }])
        expect(asked).toEqual([])
        expect(yield* results()).toMatchObject([
          { isFailure: true, result: { error: { code: "invalid_arguments", issues: [{ code }] } } }
        ])
      })
  )

  it.effect("tells the model nothing of a defect, and logs it once", () =>
    Effect.gen(function* () {
      const lines: Array<unknown> = []
      const logger = Logger.layer([Logger.make(({ message }) => lines.push(message))])
      const { results } = yield* Effect.provide(chatting([{ name: "crash" }]), logger)
      expect((yield* results())[0]!.result).toEqual({ error: { code: "internal", message: "Something went wrong." } })
      expect(lines).toHaveLength(1)
    })
  )

  it.effect("merges with an app's own tools, and streams", () =>
    Effect.gen(function* () {
      const { specs } = yield* open()
      const own = Toolkit.make(Tool.make("time", { success: Schema.String }))
      const { toolkit, handlers } = yield* specs.forPrincipal(bob)
      const parts = yield* LanguageModel.streamText({ prompt: "Go.", toolkit: Toolkit.merge(toolkit, own) }).pipe(
        Stream.runCollect,
        Effect.provide([
          handlers,
          own.toLayer({ time: () => Effect.succeed("noon") }),
          scriptedModel([{ calls: [{ name: "time" }, { name: "who_am_i" }] }]).layer
        ])
      )
      const results = parts.flatMap((part) => (part.type === "tool-result" ? [[part.name, part.result]] : []))
      expect(Object.fromEntries(results)).toEqual({ time: "noon", who_am_i: { id: "bob", transport: "agent" } })
    })
  )

  it.effect("interrupts a call with its fiber", () =>
    Effect.gen(function* () {
      const { specs, log } = yield* open()
      const { toolkit, handlers } = yield* specs.forPrincipal(ada)
      const fiber = yield* LanguageModel.generateText({ prompt: "Go.", toolkit }).pipe(
        Effect.provide([handlers, scriptedModel([{ calls: [{ name: "wait" }] }]).layer]),
        Effect.forkChild
      )
      while (log.length === 0) yield* Effect.yieldNow
      yield* Fiber.interrupt(fiber)
      expect(log).toEqual(["waiting", "interrupted"])
    })
  )
})

describe("approval in effect/ai", () => {
  const cancel = (id: number) => [{ name: "cancel_order", arguments: { id } }]

  it.effect("runs a destructive spec once, and only after the answer", () =>
    Effect.gen(function* () {
      const { asked, results, log } = yield* chatting(cancel(1))
      expect([asked.length, log]).toEqual([1, []])
      expect(yield* results()).toMatchObject([{ isFailure: false, result: { id: 1, status: "cancelled" } }])
      expect(log).toEqual(["cancelled 1"])
    })
  )

  it.effect("runs nothing that was denied", () =>
    Effect.gen(function* () {
      const { results, log } = yield* chatting(cancel(1))
      expect(yield* results(false)).toMatchObject([{ isFailure: true, result: { type: "execution-denied" } }])
      expect(log).toEqual([])
    })
  )

  it.effect.each([
    [2, "not_permitted"],
    [99, "not_found"]
  ] as const)("asks nobody about a call that is refused before the gate: %s", ([id, code]) =>
    Effect.gen(function* () {
      const { asked, results } = yield* chatting(cancel(id))
      expect(asked).toEqual([])
      expect(yield* results()).toMatchObject([refusal(code)])
    })
  )

  it.effect("never runs a call that nobody was asked about, even if it would pass by now", () =>
    Effect.gen(function* () {
      const { results, log } = yield* chatting(cancel(7))
      expect(yield* results()).toMatchObject([refusal("not_found")])
      expect(log).toEqual([])
    })
  )

  it.effect("gives a declared error's code and message, and none of its fields", () =>
    Effect.gen(function* () {
      const { results } = yield* chatting(cancel(3))
      expect((yield* results())[0]!.result).toEqual({ error: { code: "already_shipped", message: "Already shipped." } })
    })
  )

  it.effect("does not lift a spec's own approval", () =>
    Effect.gen(function* () {
      for (const options of [{}, { needsApproval: () => false }]) {
        const { results, log } = yield* chatting([{ name: "refund_order", arguments: { id: 1 } }], options)
        expect(yield* results()).toMatchObject([refusal("approval_required")])
        expect(log).toEqual([])
      }
    })
  )

  it.effect("passes on a store's approvalId, and the call passes once that is approved", () =>
    Effect.gen(function* () {
      const refund = [{ name: "refund_order", arguments: { id: 1 } }]
      const [held] = yield* (yield* chatting(refund)).results()
      const { approvalId: id } = (held!.result as { error: { approvalId: string } }).error
      yield* DecideApproval.dispatch({ id, approve: true }).pipe(
        Effect.provide([Approvers.layer([]), Principal.layer({ id: "sam", staff: true })])
      )
      const { results, log } = yield* chatting(refund)
      expect(log).toEqual([])
      expect(yield* results()).toMatchObject([{ isFailure: false, result: { status: "refunded" } }])
    }).pipe(Effect.provide(Layer.provideMerge(DecideApproval.layer, AgentStore.layerMemory)))
  )

  it.effect("asks about the specs that the app chooses", () =>
    Effect.gen(function* () {
      const { asked, log } = yield* chatting([{ name: "list_orders", id: "read" }, ...cancel(1)], {
        needsApproval: ({ name }) => name === "list_orders"
      })
      expect([asked.map(({ toolCallId }) => toolCallId), log]).toEqual([["read"], ["cancelled 1"]])
    })
  )

  it.effect("shows the gatekeeper the call, and not the question", () =>
    Effect.gen(function* () {
      const seen: Array<unknown> = []
      const { results } = yield* Effect.provideService(chatting(cancel(1)), Gatekeeper, (call) => {
        seen.push(call.arguments)
        return call.dispatch({})
      })
      expect(seen).toEqual([])
      yield* results()
      expect(seen).toEqual([{ id: 1 }])
    })
  )
})
