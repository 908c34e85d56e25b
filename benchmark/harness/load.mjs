// The HTTP client. It has a process of its own, so that the server's CPU time holds none of its work.
import assert from "node:assert/strict"
import { Agent, request } from "node:http"
import { text } from "node:stream/consumers"
import { answer } from "./child.mjs"

const connections = 8
const agent = new Agent({ keepAlive: true })

const post = ({ url, headers, body }) =>
  new Promise((resolve, reject) => {
    request(url, { method: "POST", agent, headers }, (response) =>
      resolve(text(response).then((body) => ({ status: response.statusCode, body })))
    )
      .on("error", reject)
      .end(body)
  })

answer({
  post,
  repeat: async ({ count, ...message }) => {
    const connection = async () => {
      while (count-- > 0) assert.equal((await post(message)).status, 200)
    }
    await Promise.all(Array.from({ length: connections }, connection))
  }
})
