import { expect, it } from "@effect/vitest"
import { Effect, Random, Schema, Stream } from "effect"
import { Agent, AgentStore } from "effect-spec-agents/agent"
import { scriptedModel } from "effect-spec-agents/testing"
import { createElement } from "react"
import { renderToStaticMarkup } from "react-dom/server"
import Markdown from "react-markdown"
import remarkGfm from "remark-gfm"
import { PlainImages } from "../src/internal/trust/images.ts"
import { call, helpdesk, readTicket, saying } from "./helpdesk.ts"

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
