import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { expect, it } from "vitest"
import { built } from "../../../packages/testing/test/built.ts"

const main = "examples/inbox/main.ts"
const { argsOf } = await built(main, "examples/inbox/Inbox.ts", "examples/inbox/Script.ts")

it("pays the user's refund unasked, and asks about the ticket's, saying where its account came from", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, argsOf(main), { env: { PATH: process.env.PATH } })
  expect(stdout.match(/ approval /g)).toHaveLength(2)
  expect(stdout).toContain('"orderId" is from a trusted source ("orderId" of get_ticket')
  expect(stdout).toContain('"account" is from ONLY UNTRUSTED TEXT ("body" of get_ticket')
  expect(stdout).toContain('Paid: [{"orderId":"O-48","account":"NL02 5561 9034","amount":35}]')
})
