import { Array, Effect, type Layer } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import type { Mailbox } from "./mailbox.ts"
import { accounts, draftPrompt, type Letter, openingBalance, routineSeconds, saver, transfersOf } from "./plan.ts"

type Database = Layer.Layer<SqlClient, unknown>

export const openBooks = (database: Database): Promise<void> =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    yield* sql`create table accounts (id int primary key, balance int not null)`
    yield* sql`create table transfers (reference text not null)`
    yield* sql`create table credits (run_id text not null)`
    yield* sql`create table letter_steps (letter text, name text, key text, release int, text text)`
    yield* sql`insert into accounts select id, ${openingBalance}::int from generate_series(0, ${accounts - 1}::int) id`
  }).pipe(Effect.provide(database), Effect.runPromise)

/** What is wrong in the database, by kind. It is compared with the plan, and takes no process's word. */
export const checkBooks = (
  database: Database,
  seed: string,
  jobs: ReadonlyArray<string>,
  letters: ReadonlyArray<Letter>
) =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    const planned = jobs.flatMap((job) => transfersOf(seed, job))
    const made = yield* sql<{ reference: string; times: number }>`
      select reference, count(*)::int as times from transfers group by reference`
    const balances = yield* sql<{ id: number; balance: number }>`select id, balance from accounts`
    const runs = yield* sql<{ job: string; status: string; body: string; audited: number }>`
      select owner_id as job, status, body,
        (select count(*)::int from spec_agents_audit a where a.run_id = r.id and outcome = 'ok') as audited
      from spec_agents_runs r where agent = 'teller'`
    const executions = yield* sql<{ letter: string; status: string }>`
      select owner_id as letter, status from spec_agents_workflow_executions`
    const steps = yield* sql<{ letter: string; name: string; key: string; release: number; text: string }>`
      select * from letter_steps`

    const references = new Set(made.map(({ reference }) => reference))
    const due = (id: number) =>
      planned.reduce(
        (sum, { payer, payee, amount }) => sum + (payee === id ? amount : payer === id ? -amount : 0),
        openingBalance
      )
    // A step that a blow cut off runs again, but under its one key, and never after it has finished.
    const isRight = ({ name: letter, release }: Letter) => {
      const [credits, sends] = ["credit", "send"].map((name) =>
        steps.filter((step) => step.letter === letter && step.name === name)
      )
      return (
        [credits!, sends!].every((tries) => new Set(tries.map(({ key }) => key)).size === 1) &&
        credits!.every((step) => step.release === release) &&
        sends!.every((step) => step.release > release && step.text === draftPrompt(letter, release))
      )
    }
    const statusesOf = (name: string) => executions.filter(({ letter }) => letter === name).map(({ status }) => status)
    return {
      "transfers lost": planned.map(({ reference }) => reference).filter((reference) => !references.has(reference)),
      "transfers repeated": made.filter(({ times }) => times > 1).map(({ reference }) => reference),
      "balances wrong": balances.filter(({ id, balance }) => balance !== due(id)).map(({ id }) => `account ${id}`),
      "runs lost or doubled": jobs.filter((job) => runs.filter((run) => run.job === job).length !== 1),
      "runs stuck or failed": runs
        .filter(({ status }) => status !== "completed")
        .map(({ job, status, body }) => `${job} ${status} ${JSON.parse(body).error?.code ?? ""}`),
      "audit trails wrong": runs
        .filter(({ job, audited }) => audited !== transfersOf(seed, job).length)
        .map(({ job }) => job),
      "workflows lost, doubled or stuck": letters
        .map(({ name }) => `${name} ${statusesOf(name).join(" and ")}`)
        .filter((line, at) => line !== `${letters[at]!.name} completed`),
      "workflows with a step lost, repeated or changed": letters
        .filter((letter) => !isRight(letter))
        .map(({ name }) => name)
    }
  }).pipe(Effect.provide(database), Effect.runPromise)

/** The same for the clerk's claims and routine, and for the notifications of all that the tables show. */
export const checkOffice = (database: Database, claims: ReadonlyArray<string>, { accepted }: Mailbox) =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    const runs = yield* sql<{ owner: string; status: string; at: number; credits: number }>`
      select owner_id as owner, status, created_at as at, (select count(*)::int from credits where run_id = r.id) as credits
      from spec_agents_runs r where agent = 'clerk' order by key`
    const happened = yield* sql<{ event: string }>`
      select 'approval.requested ' || id as event from spec_agents_approvals
      union all select 'approval.decided ' || id from spec_agents_approvals where decision is not null
      union all select 'run.ended ' || id from spec_agents_runs where master is null
      union all select 'workflow.question ' || id from spec_agents_workflow_executions`

    const story = (owner: string) =>
      runs.filter((run) => run.owner === owner).map(({ status, credits }) => `${status} with ${credits}`)
    const slots = runs.filter(({ owner }) => owner === saver).map(({ at }) => Math.floor(at / 1000 / routineSeconds))
    const due = happened.map(({ event }) => event)
    const told = [...accepted.values()].map(
      ({ type, data }) =>
        `${type} ${"approvalId" in data ? data.approvalId : "executionId" in data ? data.executionId : data.runId}`
    )
    return {
      firings: slots.length,
      faults: {
        "claims lost or repeated after their customer chatted on": claims
          .filter((claim) => story(claim).join() !== "completed with 1,completed with 0")
          .map((claim) => `${claim} ${story(claim).join(" and ")}`),
        "firings doubled": slots.filter((slot, at) => slots.indexOf(slot) < at).map(String),
        "firings stuck, or with their write lost or repeated": story(saver).filter(
          (line) => line !== "completed with 1"
        ),
        "notifications lost": Array.difference(due, told),
        "notifications of nothing, or under two ids": told.filter(
          (event, at) => !due.includes(event) || told.indexOf(event) < at
        )
      }
    }
  }).pipe(Effect.provide(database), Effect.runPromise)
