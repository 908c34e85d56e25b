import { Effect, Layer } from "effect"
import { PromiseMount } from "effect-spec-agents"
import { RunFailed } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { ada, bob, makeNotes } from "./notes.ts"

const mounted = (parts?: Parameters<typeof makeNotes>[0], options?: App.MountOptions) => {
  const made = makeNotes(parts)
  const agent = App.mount(made.app, options)
  onTestFinished(agent.dispose)
  return { ...made, agent }
}

const asAda = { principal: ada }

const collect = async <A>(events: AsyncIterable<A>) => {
  const all: Array<A> = []
  for await (const event of events) all.push(event)
  return all
}

const statusOf = async (agent: App.Handlers, runId: string) => {
  const request = new Request(`http://localhost/runs/${runId}`, { headers: { cookie: "user=ada" } })
  return (await (await agent.fetch(request)).json()).status
}

it("a run pauses, is decided by its owner alone and once, and goes on", async () => {
  const { agent, Helper, notes } = mounted()
  const { runId, approvals, conversationId } = await agent.run(Helper, "milk", asAda)
  const [id, yes] = [approvals[0].id, { approve: true }]
  await expect(agent.decide(id, yes, { principal: bob })).rejects.toMatchObject({ name: "Refused", status: 404 })
  expect((await agent.approvals({ principal: bob })).items).toEqual([])
  expect((await agent.approvals(asAda)).items).toMatchObject([{ id, runId, createdAt: expect.any(Date) }])
  await agent.decide(id, yes, asAda)
  await expect(agent.decide(id, yes, asAda)).rejects.toMatchObject({ status: 409 })
  await expect(agent.resume(Helper, runId, { principal: bob })).rejects.toBeInstanceOf(PromiseMount.Refused)
  expect(await agent.resume(Helper, runId, asAda)).toMatchObject({ status: "completed", text: "Noted." })
  expect(notes).toEqual(["milk"])
  expect(await agent.run(Helper, "eggs", { ...asAda, conversationId })).toMatchObject({ conversationId })
})

it("a run streams, and so does its resumption", async () => {
  const { agent, Helper } = mounted()
  const { run } = (await collect(agent.stream(Helper, "milk", asAda))).at(-1)
  await agent.decide(run.approvals[0].id, { approve: true }, asAda)
  const events = await collect(agent.resumeStream(Helper, run.runId, asAda))
  expect(events.flatMap((event) => (event.type === "text_delta" ? event.delta : [])).join("")).toBe("Noted.")
  await expect(collect(agent.resumeStream(Helper, run.runId, { principal: bob }))).rejects.toMatchObject({
    status: 404
  })
})

it("one idempotency key starts one run, streamed or not", async () => {
  const { agent, Helper } = mounted()
  const options = { ...asAda, idempotencyKey: "click" }
  const { runId } = await agent.run(Helper, "milk", options)
  expect((await agent.run(Helper, "milk", options)).runId).toBe(runId)
  expect((await collect(agent.stream(Helper, "milk", options))).at(-1).run.runId).toBe(runId)
})

it.each(["leaving its loop", "its signal"])("a streamed run is cancelled by %s", async (how) => {
  const { agent, Helper } = mounted({ script: () => Effect.never })
  const stop = new AbortController()
  let runId = ""
  const read = async () => {
    for await (const event of agent.stream(Helper, "Hello", { ...asAda, signal: stop.signal })) {
      runId ||= event.runId
      if (how === "its signal") setTimeout(() => stop.abort())
      else break
    }
  }
  expect(
    await read()
      .then(() => "leaving its loop")
      .catch(() => "its signal")
  ).toBe(how)
  expect(await statusOf(agent, runId)).toBe("cancelled")
})

it("a run that fails rejects with the run", async () => {
  const { agent, Helper } = mounted({ script: [{ text: "", finish: "content-filter" }] })
  const error = await agent.run(Helper, "Hello", asAda).catch((error) => error)
  expect([error instanceof RunFailed, error.run.status]).toEqual([true, "failed"])
})

it("an agent that the app does not list is refused, though it has the name of one", async () => {
  const { agent, Helper } = mounted()
  await expect(agent.run(Helper.with({ maxSteps: 1 }), "Hello", asAda)).rejects.toThrow("list it in App.make's agents")
})

describe("a module that is loaded again", () => {
  const loadTwice = async (mode: string) => {
    vi.stubEnv("NODE_ENV", mode)
    onTestFinished(() => void vi.unstubAllEnvs())
    const log: Array<string> = []
    const load = (label: string) => {
      const resource = Effect.acquireRelease(
        Effect.sync(() => log.push(`open ${label}`)),
        () =>
          Effect.delay(
            Effect.sync(() => log.push(`close ${label}`)),
            "10 millis"
          )
      )
      return mounted({ label, beside: Layer.effectDiscard(resource) }, { name: "notes" })
    }
    const first = load("first")
    expect(log).toEqual([])
    await first.agent.start()
    const copies = [first, load("unused"), load("second")]
    const answers = await Promise.all(copies.map(({ agent, Whoami }) => agent.dispatch(Whoami, {}, asAda)))
    const { runId } = await first.agent.run(first.Helper, "milk", asAda)
    expect(await statusOf(copies[2].agent, runId)).toBe("awaiting_approval")
    return { log, labels: new Set(answers.map(({ label }) => label)) }
  }

  it("in development takes over once the old copy has stopped, for the old copy's callers too", async () => {
    const log = ["open first", "close first", "open second"]
    expect(await loadTwice("development")).toEqual({ log, labels: new Set(["second"]) })
  })

  it("in production shares the copy that is at work", async () => {
    expect(await loadTwice("production")).toEqual({ log: ["open first"], labels: new Set(["first"]) })
  })

  it("is an app of its own without a name", async () => {
    const copies = [mounted({ label: "a" }), mounted({ label: "b" })]
    const answers = await Promise.all(copies.map(({ agent, Whoami }) => agent.dispatch(Whoami, {}, asAda)))
    expect(answers.map(({ label }) => label)).toEqual(["a", "b"])
  })
})
