import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import { digestOf } from "../../CallJournal.ts"
import { CursorKey } from "../../CursorKey.ts"
import type { CursorPage, CursorSource } from "../../CursorPage.ts"
import { defaultLimit, type PageRequest, sortsOf } from "../../OutputPage.ts"
import type { Call } from "./call.ts"
import type { Task } from "./stage.ts"

/** Takes one page from a source. Its cursor opens only for this list, principal, ordering and these reads. */
export const pageAtCursor = (
  { name, readNames }: { readonly name: string; readonly readNames: ReadonlyArray<string> },
  { caller: { principal }, decoded }: Call,
  source: CursorSource<unknown, unknown>,
  request: PageRequest & { readonly cursor?: string | undefined },
  maxLimit: number
): Task<CursorPage<unknown>> =>
  Effect.gen(function* () {
    const [key, ordering] = [yield* CursorKey, sortsOf(request.ordering)]
    const reads = Struct.pick(yield* decoded.json, readNames)
    const query = yield* digestOf(name, principal.tenantId ?? "", principal.id, ordering, reads)
    const after = request.cursor ? yield* key.open(request.cursor, query) : undefined
    const limit = Math.min(request.limit ?? defaultLimit, maxLimit)
    const found = yield* source.seek({ after, limit: limit + 1, ordering })
    const items = found.slice(0, limit).map(({ row }) => row)
    if (found.length <= limit) return { items, hasNext: false }
    return { items, hasNext: true, nextCursor: yield* key.seal(found[limit - 1]!.position, query) }
  }) as Effect.Effect<CursorPage<unknown>, unknown, unknown> as Task<CursorPage<unknown>>
