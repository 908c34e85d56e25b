import { request } from "node:http"
import { HttpAgent } from "@ag-ui/client"
import { Effect, Layer } from "effect"
import { Agent, AgentStore, Memory } from "effect-spec-agents/agent"
import { AgUiApi, AttachmentsApi, Authentication, MemoryApi, RunsApi } from "effect-spec-agents/http"
import { scriptedModel } from "effect-spec-agents/testing"
import { describe, expect, it } from "vitest"
import { bearer, serve, tokenOf, using } from "./app.ts"

/** Its scripted model notes what follows "Note ", under that name. */
const app = () => {
  const model = scriptedModel(({ prompt, results }) =>
    prompt.startsWith("Note ") && results.length === 0
      ? { calls: [{ name: "memory_write", arguments: { name: prompt.slice(5), text: prompt } }] }
      : "Seen."
  )
  const agents = ["desk", "other"].map((name) => Agent.make(name, { capabilities: [Memory.make()] }))
  const routes = Layer.mergeAll(RunsApi.layer(agents), AgUiApi.layer(agents), AttachmentsApi.layer, MemoryApi.layer)
  return Effect.map(serve(Layer.provide(routes, [AgentStore.layerMemory, bearer, model.layer])), (server) => ({
    ...server,
    requests: model.requests
  }))
}

const upload = (client, name: string, body, headers = {}) =>
  client.call("POST", `/attachments?name=${encodeURIComponent(name)}`, body, {
    headers: { "content-type": "text/plain", ...headers }
  })

describe("attachments", () => {
  it(
    "an upload is listed, given to the model, shown in the messages, and goes with its conversation",
    using(app, async ({ as, requests }) => {
      const ada = as("ada")
      const { body: file } = await upload(ada, "a.txt", "Contents")
      expect((await ada.get("/attachments")).body.items).toEqual([file])
      const start = (attachments) =>
        ada.call("POST", "/agents/desk/runs", { prompt: "Read", attachments }, { headers: { "idempotency-key": "k" } })
      const { conversationId } = (await start([file.id])).body
      expect([(await start([file.id])).status, (await start([])).status, requests.length]).toEqual([200, 409, 1])
      expect(requests[0].prompt).toContain("\nContents\n")
      expect((await ada.get(`/conversations/${conversationId}/messages`)).body.items[0].content).toEqual([
        { type: "attachment", id: file.id, name: "a.txt", mediaType: "text/plain" },
        { type: "text", text: "Read" }
      ])
      await ada.call("DELETE", `/conversations/${conversationId}`)
      expect((await ada.get(`/attachments/${file.id}`)).status).toBe(404)
    })
  )

  it(
    "a download is the same bytes, never a page, and its name stays text",
    using(app, async ({ as }) => {
      const page = "\ufeff<script>alert(1)</script>\r\n"
      const name = `../Zoë's "x";\r\nSet-Cookie: a=1\u202e.html`
      const { body } = await upload(as("ada"), name, page, { "content-type": "text/html" })
      const response = await as("ada").send("GET", `/attachments/${body.id}`)
      expect([body.name, Buffer.from(await response.arrayBuffer()).toString()]).toEqual([name, page])
      expect(Object.fromEntries(response.headers)).toMatchObject({
        "content-type": "application/octet-stream",
        "x-content-type-options": "nosniff",
        "content-disposition": `attachment; filename=".._Zo__s _x____Set-Cookie_ a_1_.html"; filename*=UTF-8''.._Zo%C3%AB%27s%20%22x%22%3B__Set-Cookie%3A%20a%3D1_.html`
      })
    })
  )

  it(
    "an upload past 20 MiB is refused before it has ended",
    using(app, async ({ as, url }) => {
      const authorization = `Bearer ${await tokenOf("ada")}`
      const neverEnding = (headers, bytes: number) =>
        new Promise((resolve, reject) => {
          const sending = request(`${url}/attachments?name=a`, {
            method: "POST",
            headers: { authorization, ...headers }
          })
          sending.on("error", reject).on("response", ({ statusCode }) => (resolve(statusCode), sending.destroy()))
          sending.write(Buffer.alloc(bytes))
        })
      expect(await neverEnding({ "content-length": 2 ** 32 }, 1)).toBe(413)
      expect(await neverEnding({}, 20 * 2 ** 20 + 1)).toBe(413)
      expect((await as("ada").get("/attachments")).body.items).toEqual([])
    })
  )

  it(
    "an upload that is not a named file is refused with the cure",
    using(app, async ({ as }) => {
      const ada = as("ada")
      for (const [answer, status, cure] of [
        [ada.call("POST", "/attachments", "x"), 400, "?name="],
        [upload(ada, "n".repeat(256), "x"), 400, "255"],
        [upload(ada, "a", "x", { "content-type": "multipart/form-data; boundary=x" }), 415, "--data-binary"],
        [upload(ada, "a", "x", { "content-encoding": "gzip" }), 415, "Content-Encoding"],
        [upload(ada, "a.txt", Uint8Array.of(0xe9)), 400, "Save it as UTF-8"]
      ]) {
        expect(await answer).toMatchObject({ status, body: { error: { message: expect.stringContaining(cure) } } })
      }
    })
  )

  it("another site's form cannot upload with the caller's cookies", async () => {
    const cookies = Authentication.layer(() => ({ id: "ada" }))
    const routes = Layer.provide(AttachmentsApi.layer, [AgentStore.layerMemory, cookies])
    await using(
      () => serve(routes),
      async ({ as }) => {
        const origin = "https://site.example"
        expect((await upload(as(), "a", "x", { origin })).status).toBe(415)
        expect((await upload(as(), "a", "x", { origin, "x-requested-with": "fetch" })).status).toBe(200)
      }
    )()
  })
})

describe("AG-UI", () => {
  const png = Buffer.from("\x89PNG\r\n\x1a\n".padEnd(2 ** 21, "x"), "latin1")

  it(
    "a message's files are stored once, however often it is posted",
    using(app, async ({ as, requests, url }) => {
      const { body: earlier } = await upload(as("ada"), "earlier.txt", "Earlier")
      const content = [
        { type: "text", text: "Look" },
        { type: "image", source: { type: "data", value: png.toString("base64"), mimeType: "image/png" } },
        {
          type: "document",
          source: { type: "url", value: "data:text/csv;base64,YSxi" },
          metadata: { filename: "t.csv" }
        },
        { type: "document", source: { type: "file", value: earlier.id } }
      ]
      const headers = { authorization: `Bearer ${await tokenOf("ada")}` }
      for (const _ of [1, 2]) {
        const initialMessages = [{ id: "m", role: "user", content }]
        const client = new HttpAgent({ url: `${url}/agents/desk/ag-ui`, threadId: "t", headers, initialMessages })
        await client.runAgent()
        expect(client.messages.at(-1).content).toBe("Seen.")
      }
      expect(requests).toHaveLength(1)
      expect(requests[0].prompt).toMatch(/file\.png.*\na,b\n.*\nEarlier\n.*Look$/s)
      expect(png.equals(requests[0].messages[0].content[1].data)).toBe(true)
      const { items } = (await as("ada").get("/attachments")).body
      expect(items.map(({ name }) => name)).toEqual(["t.csv", "file.png", "earlier.txt"])
    })
  )

  it(
    "a binary part works too, and a message that is refused leaves no file",
    using(app, async ({ as, requests }) => {
      const good = { type: "binary", mimeType: "text/plain", filename: "a.txt", data: btoa("Contents") }
      const post = (...content) =>
        as("ada").send("POST", "/agents/desk/ag-ui", {
          threadId: "t",
          runId: "r",
          messages: [{ id: "m", role: "user", content }]
        })
      for (const [bad, cause] of [
        [{ ...good, data: btoa("\xe9") }, "Save it as UTF-8"],
        [{ ...good, data: "***" }, "not base64"],
        [{ type: "binary", id: "missing" }, "no such attachment"],
        [null, "Expected text, or a file"]
      ]) {
        expect((await (await post(good, bad)).json()).error.message).toContain(cause)
      }
      expect((await as("ada").get("/attachments")).body.items).toEqual([])
      await (await post(good)).text()
      expect(requests[0].prompt).toContain("\nContents\n")
    })
  )
})

it(
  "owners list, read and erase their notes",
  using(app, async ({ as }) => {
    const [ada, odd] = [as("ada"), "a/b %?#".padEnd(100, "é")]
    for (const path of ["desk", "other"]) {
      for (const name of [odd, "diet"]) await ada.post(`/agents/${path}/runs`, { prompt: `Note ${name}` })
    }
    const path = `/memory/desk/${encodeURIComponent(odd)}`
    // The router would read this as /memory/desk, which is all of that agent's notes.
    expect((await ada.call("DELETE", "/memory/desk;a/diet")).body.error.message).toContain('"%3B"')
    expect((await ada.get("/memory")).body.items).toHaveLength(4)
    expect((await ada.get("/memory/other")).body.items).toMatchObject([{ name: odd }, { excerpt: "Note diet" }])
    expect((await ada.get(path)).body).toMatchObject({ agent: "desk", name: odd, text: `Note ${odd}` })
    const erased = async (path: string) => (await ada.call("DELETE", path)).body.erased
    expect((await ada.call("DELETE", "/memory?agnet=desk")).status).toBe(400)
    expect([await erased(path), await erased("/memory?agent=desk"), await erased("/memory")]).toEqual([1, 1, 2])
  })
)

it(
  "no route gives a principal another's attachment or note",
  using(app, async ({ as, requests }) => {
    const ada = as("ada", { tenantId: "acme" })
    const { id } = (await upload(ada, "a.txt", "Contents")).body
    await ada.post("/agents/desk/runs", { prompt: "Note diet" })
    const message = { id: "m", role: "user", content: [{ type: "binary", id }] }
    const tries = (client) =>
      Promise.all([
        client.get(`/attachments/${id}`),
        client.call("DELETE", `/attachments/${id}`),
        client.get("/memory/desk/diet"),
        client.post("/agents/desk/runs", { prompt: "Read", attachments: [id] }),
        client.post("/agents/desk/ag-ui", { threadId: "t", runId: "r", messages: [message] }),
        client.get("/attachments"),
        client.get("/memory"),
        client.call("DELETE", "/memory")
      ]).then((answers) => answers.map(({ status, body }) => body.items ?? body.erased ?? status))
    for (const other of [as("grace", { tenantId: "acme" }), as("ada", { tenantId: "other" }), as("ada")]) {
      expect(await tries(other)).toEqual([404, 404, 404, 400, 400, [], [], 0])
    }
    expect(new Set(await tries(as()))).toEqual(new Set([401]))
    expect(requests).toHaveLength(2)
    expect((await ada.get("/memory/desk/diet")).status).toBe(200)
    expect((await ada.call("DELETE", `/attachments/${id}`)).body).toEqual({ id })
  })
)
