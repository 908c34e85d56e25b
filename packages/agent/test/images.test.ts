import { expect, it } from "@effect/vitest"
import { Effect, Random, Schema, Stream } from "effect"
import { Agent, AgentStore, Runs, Trust } from "effect-spec-agents/agent"
import { scriptedModel } from "effect-spec-agents/testing"
import { createElement } from "react"
import { renderToStaticMarkup } from "react-dom/server"
import Markdown from "react-markdown"
import remarkGfm from "remark-gfm"
import { serve, vendors } from "../../models/test/vendors.ts"
import { PlainImages } from "../src/internal/trust/images.ts"
import { call, helpdesk, readTicket, saying } from "./helpdesk.ts"
import { on } from "./onVendors.ts"

const plain = (...pieces: Array<string>) => {
  const filter = new PlainImages()
  return pieces.map((piece) => filter.add(piece)).join("") + filter.end()
}

const rendered = (text: string) =>
  renderToStaticMarkup(
    createElement(Markdown, { remarkPlugins: [remarkGfm], components: { img: () => "IMAGE" } }, text)
  )

it.each([
  ["![a [b]](//x.test/1) and [a link](/2)", "! [a [b]] (//x.test/1) and [a link](/2)"],
  ["![a][r]\n\n[r]: //x.test", "! [a][r]\n\n[r] : //x.test"],
  ["<img\nsrc=//x.test>", "< img\nsrc=//x.test>"],
  ["<p style='background:url(//x.test)'>", "< p style='background:url(//x.test)'>"],
  ["<STYLE>@import '//x.test'", "< STYLE>@import '//x.test'"],
  ["<p title><b>Map<string, number></b> 1 < 2 <ana@x.test> a[1:]:", undefined]
])("the image in %j becomes plain text, and nothing else changes", (text, shown = text) => {
  expect(plain(text)).toBe(shown)
})

it.effect("no text gives an image or a tag with an attribute, however it is cut into pieces", () =>
  Effect.gen(function* () {
    const parts = [
      "!",
      "![",
      "[",
      "]",
      "](",
      "](/u)",
      "(",
      ")",
      "]:",
      "a",
      "/u",
      "\\",
      "`",
      "\n",
      " ",
      "<",
      "<img ",
      "src=",
      ">"
    ]
    let images = 0
    for (let round = 0; round < 250; round++) {
      const pieces = yield* Effect.replicateEffect(Random.choice(parts), 9)
      const [text, shown] = [pieces.join(""), plain(...pieces)]
      if (text.includes("![") && rendered(text).includes("IMAGE")) images++
      expect(shown).toBe(plain(text))
      expect(shown.replaceAll(" ", "")).toBe(text.replaceAll(" ", ""))
      expect(shown).not.toMatch(/!\[|<[a-z][^>]*=/)
      if (text.includes("![")) expect(rendered(shown)).not.toContain("IMAGE")
    }
    expect(images).toBeGreaterThan(5)
  }).pipe(Random.withSeed("images"))
)

it.effect("a reply's images are plain text as streamed and as stored, once the conversation is exposed", () => {
  const desk = helpdesk()
  const image = { text: ["Look!", "[x](//x.test/1) <im", "g src=1>"], reasoning: "![y](//x.test/2)" }
  const model = scriptedModel([{ ...image, ...readTicket }, { ...image, ...readTicket }, "Done."])
  return Effect.gen(function* () {
    const events = yield* Stream.runCollect(Agent.make("desk", desk.settings).stream("Go."))
    const streamed = (step: number, type: string) =>
      events.flatMap((event) => (event.type === type && event.step === step ? event.delta : [])).join("")
    expect(streamed(1, "text_delta")).toBe(image.text.join(""))
    const shown = ["! [y] (//x.test/2)", "Look! [x] (//x.test/1) < img src=1>"]
    expect([streamed(2, "reasoning_delta"), streamed(2, "text_delta")]).toEqual(shown)
    const { slice } = yield* (yield* AgentStore).conversations.messages(events[0].conversationId)
    const [{ message }] = yield* slice({ offset: 3, limit: 1 })
    expect(message.content.slice(0, 2).map(({ text }) => text)).toEqual(shown)
    // A provider refuses reasoning that differs from what it signed.
    const [reasoning] = model.requests[2].messages[3].content
    expect([reasoning.text, reasoning.options]).toEqual([image.reasoning, {}])
  }).pipe(Effect.provide(model.layer), desk.provide)
})

it.effect("a structured answer cannot spell an image in escapes", () => {
  const desk = helpdesk()
  const agent = Agent.make("desk", { ...desk.settings, outputSchema: Schema.Struct({ text: Schema.String }) })
  return Effect.gen(function* () {
    for (const answer of [call("final_answer", { text: "![x](/1)" }), { text: ['{"text":"\\u00', '21[x](/1)"}'] }]) {
      expect((yield* agent.handle("Go.").pipe(saying(readTicket, answer))).output).toEqual({ text: "! [x] (/1)" })
    }
  }).pipe(desk.provide)
})

it.effect.each([
  [String.raw`<img src\u003d//x.test>`, "< img src=//x.test>"],
  [String.raw`<\u0069mg src=//x.test>`, "< img src=//x.test>"],
  [String.raw`\u003cimg \\u003e src=//x.test>`, String.raw`< img \u003e src=//x.test>`],
  [String.raw`Write \\u0021 for !`, String.raw`Write \u0021 for !`]
])("the structured answer %j has no tag, and keeps its escapes where it had none", ([said, text]) => {
  const agent = Agent.make("a", { outputSchema: Schema.Struct({ text: Schema.String }) })
  return agent.handle("Go.").pipe(
    Effect.map(({ output }) => expect(output).toEqual({ text })),
    Trust.untrusted("email"),
    saying(`{"text":"${said}"}`),
    helpdesk().provide
  )
})

it.effect("steps that a client joins make no image, though a silent one comes between them", () => {
  const desk = helpdesk()
  return Stream.runCollect(Agent.make("desk", desk.settings).stream("Go.")).pipe(
    Effect.map((events) => expect(events.map(({ delta = "" }) => delta).join("")).toBe("Sure! [x](//x.test)")),
    saying({ text: "Sure!", ...readTicket }, readTicket, "[x](//x.test)"),
    desk.provide
  )
})

it.live("a reply that is stopped keeps no image, and no tag that it had begun", () =>
  Effect.gen(function* () {
    const server = yield* serve("anthropic", [{ text: "![x](//x.test) <img src", breakOff: "hang" }])
    const stopped = Effect.gen(function* () {
      const { runId, events } = yield* Agent.make("a", {}).fork({ prompt: "Go." })
      let heard = ""
      yield* Stream.runHead(Stream.filter(events, ({ delta = "" }) => (heard += delta).endsWith(") ")))
      return yield* Runs.cancel(runId)
    })
    const run = yield* stopped.pipe(Trust.untrusted("email"), on(server))
    expect(run).toMatchObject({ status: "cancelled", text: "! [x] (//x.test) " })
  })
)

it.live.each(vendors)("a scripted %s server gets its reasoning back as it gave it", (vendor) =>
  Effect.gen(function* () {
    const reasoning = { text: "See ![x](//x.test) <img", signature: "c2lnbmVk" }
    const calls = [{ id: "call_1", name: "fetch", arguments: '{"url":"https://a.test"}' }]
    const sentBack = Effect.fnUntraced(function* (around) {
      const server = yield* serve(vendor, [{ reasoning, calls }, { text: "Done." }])
      yield* Agent.make("a", { tools: helpdesk().settings.tools }).handle("Go.").pipe(around, on(server))
      const { messages, input, contents } = server.requests[1].body
      // Without the ids that are made up for calls.
      return JSON.stringify(messages ?? input ?? contents, (key, value) => (key === "id" ? undefined : value))
    })
    const [exposed, clean] = [yield* sentBack(Trust.untrusted("email")), yield* sentBack((run) => run)]
    expect(exposed).toBe(clean)
    if (vendor === "anthropic") expect(exposed).toContain(reasoning.text)
  })
)
