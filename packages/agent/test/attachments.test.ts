import { describe, expect, it } from "@effect/vitest"
import { Effect, Logger, Stream } from "effect"
import { Agent, AgentStore, Attachments } from "effect-spec-agents/agent"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { serve, vendors } from "../../models/test/vendors.ts"

const Reader = Agent.make("reader", {})
const host = Effect.provide([AgentStore.layerMemory, layerPrincipal("ada"), Logger.layer([])])

// Only their first bytes are real, which is all that is looked at before a provider does.
const png = (rest: string) => Buffer.from(`\x89PNG\r\n\x1a\n${rest}`, "latin1")
const pdf = Buffer.from("%PDF-1.7\n\xff", "latin1")
const zip = Buffer.from("PK\x03\x04\0\0")

const upload = (name: string, content, mediaType?: string) =>
  Effect.map(Attachments.upload({ name, content, mediaType }), ({ id }) => id)

const chatWith = (model) =>
  Effect.map(Reader.startConversation(), ({ id }) => {
    const chat = Reader.withConversation(id)
    return (text: string, ...attachments: Array<string>) =>
      Effect.provide(chat.handle({ text, attachments }), model.layer)
  })

const sent = ({ body }) => JSON.stringify(body)

describe.each(vendors)("%s", (vendor) => {
  it.live("text, images and PDFs reach the model as what their bytes are, and others as a note", () =>
    Effect.gen(function* () {
      const model = yield* serve(vendor, [{ text: "Seen." }])
      const files = yield* Effect.all([
        upload("sales.csv", "month,total\r\nMärz,12", "application/vnd.ms-excel"),
        upload("photo.jpg", png("pixels"), "image/jpeg"),
        upload("report", pdf, "application/octet-stream"),
        upload("fake.png", zip, "image/png")
      ])
      // That scripted server reads no PDF part.
      yield* (yield* chatWith(model))("", ...(vendor === "openai-compatible" ? files.toSpliced(2, 1) : files))
      const [image, document] = [png("pixels"), pdf].map((bytes) => bytes.toString("base64"))
      const forms = {
        anthropic: [
          `"type":"image","source":{"type":"base64","media_type":"image/png","data":"${image}"`,
          `"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"${document}"`
        ],
        openai: [
          `"image_url":"data:image/png;base64,${image}"`,
          `"file_data":"data:application/pdf;base64,${document}"`
        ],
        google: [`"mimeType":"image/png","data":"${image}"`, `"mimeType":"application/pdf","data":"${document}"`],
        "openai-compatible": [`"url":"data:image/png;base64,${image}"`]
      }
      const body = sent(model.requests[0])
      for (const form of [...forms[vendor], "\\nmonth,total\\nMärz,12\\n"]) expect(body).toContain(form)
      expect(body).toMatch(/fake\.png[^\]]*is not shown/)
      expect(body).not.toContain(zip.toString("base64"))
    }).pipe(host)
  )

  it.live("a file that the provider refuses is left out, alone and from then on", () =>
    Effect.gen(function* () {
      const [good, bad] = [png("good"), png("damaged")]
      const model = yield* serve(vendor, (request) =>
        sent(request).includes(bad.toString("base64")) ? { status: 400, message: "Bad image" } : { text: "Seen." }
      )
      const say = yield* chatWith(model)
      yield* say("One", yield* upload("good.png", good))
      yield* say("Two", yield* upload("bad.png", bad))
      yield* say("Three")
      expect(model.requests).toHaveLength(4)
      expect(sent(model.requests[3])).toContain(good.toString("base64"))
      expect(sent(model.requests[3])).toMatch(/bad\.png[^\]]*the model provider refused it/)
    }).pipe(host)
  )
})

it.live("a text that is too long for the model fails its own run, and not the next", () =>
  Effect.gen(function* () {
    const model = yield* serve("anthropic", (request) =>
      sent(request).length > 50_000 ? { status: 400, message: "prompt is too long" } : { text: "Seen." }
    )
    const say = yield* chatWith(model)
    const failure = yield* Effect.flip(say("Read it", yield* upload("long.txt", "word ".repeat(20_000))))
    expect(failure.code).toBe("context_full")
    expect((yield* say("Never mind")).text).toBe("Seen.")
  }).pipe(host)
)

it.live("a refusal that no file caused is the run's error, and costs no file", () =>
  Effect.gen(function* () {
    const model = yield* serve("openai", (_, index) => (index < 2 ? { status: 400 } : { text: "Seen." }))
    const say = yield* chatWith(model)
    expect((yield* Effect.flip(say("One", yield* upload("a.txt", "Contents")))).code).toBe("model_error")
    yield* say("Two")
    expect(sent(model.requests[2])).toContain("Contents")
  }).pipe(host)
)

it.effect("older files make room for newer ones, and a deleted one becomes a note", () =>
  Effect.gen(function* () {
    const model = scriptedModel(() => "Seen.")
    const say = yield* chatWith(model)
    const [a, b, c] = yield* Effect.forEach("abc", (name) => upload(name, name.repeat(600_000)))
    for (const id of [a, b, c]) yield* say("Read", id)
    yield* Attachments.remove(c)
    yield* say("Again")
    const shown = model.requests[3].messages.filter(({ role }) => role === "user").map(({ content }) => content[0].text)
    expect(shown[0]).toContain("newer files take up the room")
    expect(shown[1]).toContain("b".repeat(600_000))
    expect(shown[2]).toContain("it has been deleted")
    expect((yield* Effect.flip(say("Both", a, b))).message).toContain("at most 1 MiB of text")
  }).pipe(host)
)

describe("bytes before a PDF's header", () => {
  const after = (lead: string) => Buffer.concat([Buffer.from(lead), pdf])

  it.effect.each([
    ["a byte order mark", "\ufeff", "report", undefined],
    ["a line break", "\r\n", "report", undefined],
    ["a script's warning, in a file that is named a PDF", "Warning: no font\n", "report.PDF", undefined],
    ["a script's warning, in a file that is labelled a PDF", "Warning: no font\n", "report", "application/pdf"]
  ])("are left off for the model, and kept for the owner: %s", ([, lead, name, mediaType]) =>
    Effect.gen(function* () {
      const model = scriptedModel(["Seen."])
      const id = yield* upload(name, after(lead), mediaType)
      yield* (yield* chatWith(model))("", id)
      const file = model.requests[0].messages.at(-1).content.at(-1)
      expect([file.mediaType, Buffer.from(file.data)]).toEqual(["application/pdf", pdf])
      expect(Buffer.from((yield* Attachments.read(id)).bytes)).toEqual(after(lead))
    }).pipe(host)
  )

  it.effect("make no PDF of a text that mentions the header, or of an archive that holds one", () =>
    Effect.gen(function* () {
      const notes = yield* Attachments.upload({ name: "notes.md", content: "A PDF begins with %PDF-1.7." })
      const archive = yield* Attachments.upload({ name: "a.zip", content: Buffer.concat([zip, pdf]) })
      expect([notes.kind, archive.kind]).toEqual(["text", "other"])
    }).pipe(host)
  )
})

describe("text as people save it", () => {
  const text = "name;price\nCafé “Zoë”;5 €\n"
  const utf16 = (text: string) => Buffer.from(text, "utf16le")
  const windows = Buffer.from("name;price\r\nCaf\xe9 \x93Zo\xeb\x94;5 \x80\r\n", "latin1")
  const marked = `\ufeff${text}`

  it.effect.each([
    ["with a BOM", Buffer.from(marked), "text/csv"],
    ["with CRLF", Buffer.from(text.replaceAll("\n", "\r\n")), "application/vnd.ms-excel"],
    ["with CR", Buffer.from(text.replaceAll("\n", "\r")), undefined],
    ["in a named code page", windows, 'application/vnd.ms-excel; Charset="Windows-1252"'],
    ["in named UTF-16", utf16(marked), "text/csv; charset=utf-16"],
    ["in named big-endian UTF-16", utf16(marked).swap16(), "text/csv;charset=utf-16be"],
    ["in UTF-16 that only its mark names", utf16(marked), "text/csv"],
    ["in the byte order of its mark, not of its label", utf16(marked).swap16(), "text/csv; charset=utf-16"],
    ["in marked UTF-8 that is labelled as a code page", Buffer.from(marked), "text/csv; charset=latin1"],
    ["in named UTF-16 without a mark", utf16(text), "text/csv; charset=utf-16le"],
    ["as a string that was once in a code page", text, "text/csv; charset=windows-1252"]
  ])("reaches the model as the same text: %s", ([, content, mediaType]) =>
    Effect.gen(function* () {
      const model = scriptedModel(["Seen."])
      const id = yield* upload("PRICES.CSV", content, mediaType)
      yield* (yield* chatWith(model))("", id)
      expect(model.requests[0].prompt).toBe(
        `<attachment-${id} name="PRICES.CSV" type="text/csv">\n${text}\n</attachment-${id}>`
      )
    }).pipe(host)
  )

  it.effect.each([
    ["an unnamed code page", windows, "application/vnd.ms-excel", "not text in UTF-8. Save it as UTF-8"],
    ["UTF-16 without a BOM", utf16("a;b"), undefined, "not text in UTF-8"],
    ["half a character at its end", Buffer.from("5 €").subarray(0, -1), "text/csv", "not text in UTF-8"],
    ["an unknown charset", windows, "text/csv; charset=ansi", '"ansi" is no known charset']
  ])("is refused with the cause: %s", ([, content, mediaType, cause]) =>
    Effect.gen(function* () {
      expect((yield* Effect.flip(upload("PRICES.CSV", content, mediaType))).message).toContain(cause)
    }).pipe(host)
  )

  it.effect("a file that is no text is kept whatever charset its type names", () =>
    Effect.gen(function* () {
      const file = yield* Attachments.upload({
        name: "a.zip",
        content: zip,
        mediaType: "application/zip; charset=binary"
      })
      expect(file).toMatchObject({ kind: "other", mediaType: "application/zip" })
    }).pipe(host)
  )
})

it.effect("a stream is read no further than 20 MiB, and not at all if it is known to be longer", () =>
  Effect.gen(function* () {
    let pulled = 0
    const mebibyte = new Uint8Array(2 ** 20)
    const endless = Stream.fromEffectRepeat(Effect.sync(() => (pulled++, mebibyte)))
    const refusal = (size?: number) => Effect.flip(Attachments.upload({ name: "a", content: endless, size }))
    expect([(yield* refusal(Attachments.maxBytes + 1)).code, pulled]).toEqual(["too_large", 0])
    expect([(yield* refusal()).code, pulled]).toEqual(["too_large", 21])
    expect((yield* Attachments.upload({ name: "a", content: Stream.take(endless, 20) })).size).toBe(20 * 2 ** 20)
  }).pipe(host)
)
