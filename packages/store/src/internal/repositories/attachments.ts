import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import { type CurrentPrincipal, NotFound, Principal } from "effect-spec-agents"
import type { Blobs } from "effect-spec-agents/agent"
import { Attachment, type AttachmentRepository } from "#agent"
import { type HasBlob, releaseBlobs } from "./attachmentsBlobs.ts"
import { fromText, toText } from "../query/columns.ts"
import { reader } from "../query/reader.ts"
import { type Caller, found, own, page, scoped, transaction } from "../query/statements.ts"

interface Row {
  readonly id: string
  readonly blob_id: string
  readonly body: string
  readonly created_at: number
}

/** The owner is part of it, so that nobody can learn from an upload what another has stored. */
const blobIdOf = ({ tenant, owner }: Caller, bytes: Uint8Array) =>
  createHash("sha256")
    .update(JSON.stringify([tenant, owner]))
    .update(bytes)
    .digest("hex")

export const makeAttachments = (sql: SqlClient, blobs: Blobs): AttachmentRepository => {
  const rows = reader(Attachment, {
    table: "spec_agents_attachments",
    key: ["key"],
    columns: `id, blob_id, body, created_at`,
    toRecord: (row: Row) => ({ id: fromText(row.id), ...JSON.parse(row.body), createdAt: row.created_at })
  })

  const find = (caller: Caller, id: string) =>
    found("attachment", sql<Row>`select ${rows.columns} from spec_agents_attachments where ${own(sql, caller, id)}`)

  return {
    add: ({ id, ...file }, bytes) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          const content = { blob_id: blobIdOf(caller, bytes), tenant_id: caller.tenant, owner_id: caller.owner }
          const lock = sql`
            insert into spec_agents_contents ${sql.insert(content)}
            on conflict (blob_id) do update set owner_id = excluded.owner_id`
          // Committed first, so that a crash leaves no blob that nobody knows of.
          yield* transaction(sql)(lock)
          const body = JSON.stringify({ ...file, size: bytes.length })
          const row = { ...content, id: toText(id), body, created_at: caller.now }
          yield* Effect.gen(function* () {
            yield* lock
            const twins = yield* sql`select 1 from spec_agents_attachments where blob_id = ${row.blob_id} limit 1`
            // A twin's blob is missing where the app has moved its blobs, or lost them.
            if (twins.length === 0 || !(yield* blobs.get(row.blob_id))) yield* blobs.put(row.blob_id, bytes)
            yield* sql`insert into spec_agents_attachments ${sql.insert(row)}`
          }).pipe(transaction(sql))
          return yield* rows.decode(row)
        })
      ),

    get: (id) => scoped((caller) => Effect.flatMap(find(caller, id), rows.decode)),

    read: (id) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          const row = yield* find(caller, id)
          const bytes = yield* blobs.get(row.blob_id)
          if (bytes) return { attachment: yield* rows.decode(row), bytes }
          yield* Effect.logWarning(`The blob ${row.blob_id} is missing. Does every process keep blobs in one place?`)
          return yield* new NotFound({ message: "The attachment's content is missing. Upload the file again." })
        })
      ),

    list: scoped(({ tenant, owner }) =>
      Effect.succeed(
        page(sql, rows, sql`spec_agents_attachments where tenant_id = ${tenant} and owner_id = ${owner}`, sql`key desc`)
      )
    ),

    remove: (id) =>
      scoped((caller) =>
        found(
          "attachment",
          sql<HasBlob>`delete from spec_agents_attachments where ${own(sql, caller, id)} returning blob_id`
        ).pipe(
          transaction(sql),
          Effect.flatMap((deleted) => releaseBlobs(sql, blobs, [deleted]))
        )
      ),

    attach: <A, E>(conversationId: string, ids: ReadonlyArray<string>, append: Effect.Effect<A, E, CurrentPrincipal>) =>
      Principal.use((principal) =>
        scoped((caller) => {
          // After `append`, which locks the conversation: deleting one takes the locks in the same order.
          const link = sql`
            with attached as (
              select key from spec_agents_attachments
              where tenant_id = ${caller.tenant} and owner_id = ${caller.owner} and ${sql.in("id", ids.map(toText))}
              order by key for key share),
            linked as (
              insert into spec_agents_attachment_uses (conversation_key, attachment_key)
              select (select key from spec_agents_conversations where ${own(sql, caller, conversationId)}), key
              from attached on conflict do nothing)
            select 1 from attached having count(*) = ${new Set(ids).size}::integer`
          return transaction(sql)(
            Effect.tap(Effect.provideService(append, Principal, principal), found("attachment", link))
          )
        })
      )
  }
}
