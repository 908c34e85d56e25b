import { createOpenAI } from "@ai-sdk/openai"
import type { LanguageModelV4CallOptions } from "@ai-sdk/provider"
import { it as effectIt } from "@effect/vitest"
import { generateText, type ModelMessage, simulateReadableStream, stepCountIs, streamText, type ToolSet } from "ai"
import { MockLanguageModelV4 } from "ai/test"
import { Effect, Layer, Logger, ManagedRuntime } from "effect"
import { Principal, specInputSchema } from "effect-spec-agents"
import { SpecRefusal, SpecTools } from "effect-spec-agents/ai-sdk"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { ada, badArguments, bob, openShop, registry } from "../../interop/test/shop.ts"
import { apiKey, serve } from "../../models/test/vendors.ts"

type Call = readonly [toolName: string, input: string, toolCallId?: string]

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 }
}

/** A scripted model that makes these calls and then stops. `results` is what it was sent for them. */
const scripted = (calls: ReadonlyArray<Call>) => {
  const requests: Array<LanguageModelV4CallOptions> = []
  const reply = (request: LanguageModelV4CallOptions) => {
    const content = (requests.push(request) === 1 ? calls : []).map(([toolName, input, toolCallId], at) => ({
      type: "tool-call" as const,
      toolCallId: toolCallId ?? `call_${at}`,
      toolName,
      input
    }))
    const unified = content.length > 0 ? ("tool-calls" as const) : ("stop" as const)
    return { content, finishReason: { unified, raw: undefined }, usage, warnings: [] }
  }
  const model = new MockLanguageModelV4({
    doGenerate: async (request) => reply(request),
    doStream: async (request) => {
      const { content, finishReason } = reply(request)
      return { stream: simulateReadableStream({ chunks: [...content, { type: "finish", finishReason, usage }] }) }
    }
  })
  const results = () =>
    requests[1]!.prompt
      .flatMap((message) => (message.role === "tool" ? message.content : []))
      .flatMap((part) => (part.type === "tool-result" ? [part.output] : []))
  return { model, requests, results }
}

const open = async () => {
  const { layer, log } = openShop()
  const specs = await SpecTools.make(registry, Layer.merge(layer, Logger.layer([])), {
    isListed: ({ name, principal }) => name !== "refund_order" || principal.id === "ada"
  })
  onTestFinished(specs.close)
  return { specs, log }
}

const errorOf = (output: { type: string; value?: unknown } | undefined) => {
  expect(output?.type).toBe("error-text")
  return JSON.parse(output!.value as string).error
}

const settings = { stopWhen: stepCountIs(3), telemetry: { isEnabled: false } }

describe.each([
  ["generateText", generateText],
  ["streamText", streamText]
] as const)("a registry in %s", (_, generate) => {
  const chatting = async (calls: ReadonlyArray<Call>, principal = ada) => {
    const [{ specs, log }, script] = [await open(), scripted(calls)]
    const messages: Array<ModelMessage> = [{ role: "user", content: "Go." }]
    // Each turn takes its tools afresh, as each request to a server does.
    const turn = async () => {
      const tools: ToolSet = await specs.forPrincipal(principal, { ipAddress: "127.0.0.9" })
      const result = await generate({ ...settings, model: script.model, tools, messages })
      messages.push(...(await result.responseMessages))
      return (await result.steps).flatMap((step) => step.content)
    }
    const parts = await turn()
    const asked = parts.filter((part) => part.type === "tool-approval-request")
    const answer = (approved: boolean) => {
      const content = asked.map(({ approvalId }) => ({ type: "tool-approval-response" as const, approvalId, approved }))
      messages.push({ role: "tool", content })
      return turn()
    }
    return { ...script, parts, asked, answer, log }
  }

  it("offers each principal the listed specs, with the kernel's own schemas", async () => {
    const tools = (await chatting([], bob)).requests[0]!.tools!
    expect(tools.map(({ name }) => name)).toEqual(["list_orders", "cancel_order", "who_am_i", "crash", "wait"])
    expect(tools[1]).toMatchObject({
      description: "Cancel an order.",
      inputSchema: specInputSchema(registry.get("cancel_order")!)
    })
  })

  it("calls as the stated principal, reads arguments as dispatch does, and hides what agents may not see", async () => {
    const { results } = await chatting([
      ["who_am_i", ""],
      ["list_orders", '{"limit":"1","page":null}']
    ])
    expect(results()).toEqual([
      { type: "json", value: { id: "ada", transport: "agent", ip: "127.0.0.9" } },
      { type: "json", value: { items: [{ id: 1, status: "open" }], page: 1, totalPages: 2, hasNext: true } }
    ])
  })

  it("gives the app a refusal as a SpecRefusal, and the model its error", async () => {
    const { parts, results } = await chatting([["who_am_i", "{}"]], Principal.anonymous)
    const error = { code: "unauthenticated", message: "Sign in first." }
    const failure = parts.find((part) => part.type === "tool-error")!.error
    expect(failure).toBeInstanceOf(SpecRefusal)
    expect(failure).toMatchObject({ status: 401, error })
    expect(errorOf(results()[0])).toEqual(error)
  })

  it("tells the model nothing of a defect", async () => {
    const { results } = await chatting([["crash", "{}"]])
    expect(errorOf(results()[0])).toEqual({ code: "internal", message: "Something went wrong." })
  })

  it.each(badArguments)("refuses %s without asking anyone", async (_, text, code) => {
    const { asked, results } = await chatting([["cancel_order", text]])
    expect(asked).toEqual([])
    expect(errorOf(results()[0])).toMatchObject({ code: "invalid_arguments", issues: [{ code }] })
  })

  it("leaves broken JSON to the SDK, which flags it", async () => {
    const { asked, results } = await chatting([["cancel_order", '{"id":']])
    expect(asked).toEqual([])
    expect(results()).toMatchObject([{ type: "error-text", value: expect.stringContaining("JSON parsing failed") }])
  })

  it("runs a destructive spec once, and only after the answer", async () => {
    const { asked, answer, results, log } = await chatting([["cancel_order", '{"id":"1"}']])
    expect([asked.length, log]).toEqual([1, []])
    await answer(true)
    expect(results()).toEqual([{ type: "json", value: { id: 1, status: "cancelled" } }])
    expect(log).toEqual(["cancelled 1"])
  })

  it("runs nothing that was denied", async () => {
    const { answer, results, log } = await chatting([["cancel_order", '{"id":1}']])
    await answer(false)
    expect([results(), log]).toMatchObject([[{ type: "execution-denied" }], []])
  })

  it("asks nobody about a call that is refused before the gate, and never runs it", async () => {
    const { asked, results, log } = await chatting([
      ["cancel_order", '{"id":2}'],
      ["cancel_order", '{"id":7}']
    ])
    expect([asked, log]).toEqual([[], []])
    expect(results().map((output) => errorOf(output).code)).toEqual(["not_permitted", "not_found"])
  })

  it("does not lift a spec's own approval", async () => {
    const { answer, results, log } = await chatting([["refund_order", '{"id":1}']])
    await answer(true)
    expect([errorOf(results()[0]).code, log]).toEqual(["approval_required", []])
  })

  it("interrupts a call when the signal aborts", async () => {
    const [{ specs, log }, controller] = [await open(), new AbortController()]
    const tools: ToolSet = await specs.forPrincipal(ada)
    const { model } = scripted([["wait", "{}"]])
    const run = async () =>
      (await generate({ ...settings, model, tools, prompt: "Go.", abortSignal: controller.signal })).text
    const ended = run().catch((error) => error)
    await vi.waitUntil(() => log.length > 0)
    controller.abort(new DOMException("The user left.", "AbortError"))
    expect(await ended).toBe(controller.signal.reason)
    await vi.waitUntil(() => log.length > 1)
    expect(log).toEqual(["waiting", "interrupted"])
  })
})

describe("SpecTools", () => {
  const execution = { toolCallId: "call", messages: [], context: undefined }

  it("starts nothing under a signal that has already aborted", async () => {
    const { specs, log } = await open()
    const { wait } = await specs.forPrincipal(ada)
    await expect(wait.execute!({}, { ...execution, abortSignal: AbortSignal.abort("gone") })).rejects.toBe("gone")
    expect(log).toEqual([])
  })

  it("keeps apart the refusals of calls that share an id", async () => {
    const { specs, log } = await open()
    const { cancel_order: tool } = await specs.forPrincipal(ada)
    const ask = tool.needsApproval as (input: unknown, options: object) => Promise<boolean>
    expect([await ask({ id: 7 }, execution), await ask({ id: 1 }, execution)]).toEqual([false, true])
    await tool.execute!({ id: 1 }, execution)
    await expect(tool.execute!({ id: 7 }, execution)).rejects.toMatchObject({ error: { code: "not_found" } })
    expect(log).toEqual(["cancelled 1"])
  })

  it("interrupts its calls on close, and leaves a borrowed runtime running", async () => {
    const { layer, log } = openShop()
    const release = Layer.effectDiscard(Effect.addFinalizer(() => Effect.sync(() => log.push("released"))))
    const runtime = ManagedRuntime.make(Layer.merge(layer, release))
    const specs = await SpecTools.make(registry, runtime)
    const waiting = expect((await specs.forPrincipal(ada)).wait.execute!({}, execution)).rejects.toThrow(/interrupted/)
    await specs.close()
    await waiting
    expect(log).toEqual(["waiting", "interrupted"])
    await runtime.dispose()
    expect(log.at(-1)).toBe("released")
  })

  it("fails at the start if the app does, and releases what was built", async () => {
    const { layer, log } = openShop()
    const release = Layer.effectDiscard(Effect.addFinalizer(() => Effect.sync(() => log.push("released"))))
    await expect(SpecTools.make(registry, Layer.merge(layer, release), { maxPageSize: 0 })).rejects.toThrow(
      /maxPageSize/
    )
    expect(log).toEqual(["released"])
  })

  effectIt.live("works through a real provider package, against a scripted server", () =>
    Effect.gen(function* () {
      const call = { id: "call_1", name: "cancel_order", arguments: '{"id":2}' }
      const { env, requests } = yield* serve("openai", [{ calls: [call] }, { text: "I may not." }])
      const model = createOpenAI({ baseURL: env.OPENAI_BASE_URL!, apiKey })("gpt-5")
      const specs = yield* Effect.acquireRelease(
        Effect.promise(() => SpecTools.make(registry, openShop().layer)),
        ({ close }) => Effect.promise(close)
      )
      const { text } = yield* Effect.promise(async () =>
        generateText({
          ...settings,
          model,
          tools: await specs.forPrincipal(ada),
          prompt: "Go.",
          providerOptions: { openai: { store: false } }
        })
      )
      expect(text).toBe("I may not.")
      // In strict mode OpenAI would refuse every optional argument.
      expect(requests[0]!.body.tools[0].strict).toBe(false)
      expect(requests[1]!.history.at(-1)).toMatchObject({ text: expect.stringContaining("not_permitted") })
    })
  )
})
