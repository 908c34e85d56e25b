import { fork } from "node:child_process"
import { once } from "node:events"

/** Starts a module that calls `answer`. Ask it one thing at a time. */
export const startChild = (module, env = process.env) => {
  const child = fork(module, { env, execArgv: [], stdio: ["ignore", 2, 2, "ipc"] })
  const exited = once(child, "exit")
  const died = exited.then(([code, signal]) => [{ error: `Its process ended with ${signal ?? code}.` }])
  return {
    ask: async (method, argument) => {
      child.send({ method, argument })
      const [{ value, error }] = await Promise.race([once(child, "message"), died])
      if (error) throw new Error(error)
      return value
    },
    stop: () => {
      child.kill()
      return exited
    }
  }
}

/** Serves these functions to the parent, for as long as it lives. */
export const answer = (methods) => {
  process.on("disconnect", () => process.exit())
  process.on("message", async ({ method, argument }) => {
    try {
      process.send({ value: await methods[method](argument) })
    } catch (error) {
      process.send({ error: error?.stack ?? String(error) })
    }
  })
}
