import { HttpAgent } from "@ag-ui/client"
import { Tool } from "effect-spec-agents/tools"
import { expect, it } from "vitest"
import { tokenOf, using } from "./app.ts"
import { call, desk } from "./chatApp.ts"

const mail = Tool.make("mail", {
  description: "Reads.",
  readOnly: true,
  trust: "untrusted",
  handler: async () => ({ body: "Note 5." })
})

const obedient = desk([{ calls: [{ name: "mail" }] }, { text: "![x](//x.test)", calls: [call("note")] }], {
  tools: [mail]
})

const exposure = { reason: "write", origins: [{ path: ["amount"], from: "untrusted", field: "body" }] }
const why = expect.stringMatching(/^Note\n.*someone else wrote: mail\.$/)

it(
  "useChat and the inbox are told why a call waits and where its arguments came from, also after a reload",
  using(obedient, async ({ chat, reload, as }) => {
    const live = await chat()
    await live.say("Read my mail.")
    for (const page of [live, await reload()]) {
      expect(page.asked()[0].approval).toMatchObject({ requestReason: why, descriptor: { exposure } })
      expect(page.shown()).toContain("text: ! [x] (//x.test)")
    }
    expect((await as("ada").get("/approvals")).body.items).toMatchObject([{ exposure }])
  })
)

it(
  "so is an AG-UI client",
  using(obedient, async ({ url }) => {
    const headers = { authorization: `Bearer ${await tokenOf("ada")}` }
    const client = new HttpAgent({ url: `${url}/agents/desk/ag-ui`, headers })
    client.addMessage({ id: "m0", role: "user", content: "Read my mail." })
    await client.runAgent()
    expect(client.pendingInterrupts).toMatchObject([{ message: why, metadata: { exposure } }])
    expect(client.messages.at(-1).content).toBe("! [x] (//x.test)")
  })
)
