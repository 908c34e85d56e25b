import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import type { Decoded } from "../../Arguments.ts"
import { CursorKey } from "../../CursorKey.ts"
import type { CursorPage, CursorSource } from "../../CursorPage.ts"
import { DeclarationError, type ServiceValidationError } from "../../Errors.ts"
import {
  defaultLimit,
  type ListSource,
  type OutputPage,
  type PageRequest,
  paginateOutput,
  sortsOf
} from "../../OutputPage.ts"
import type { Args } from "../declaration/draft.ts"
import { digestOf } from "../digest.ts"
import type { Dispatch } from "./dispatch.ts"
import type { AppFailure } from "./failures.ts"
import { attempt } from "./outcome.ts"

export type Page = OutputPage<unknown> | CursorPage<unknown>

type Request = PageRequest & { readonly cursor?: string | undefined }

/** A cursor opens only for this list, principal, ordering and these reads. */
const pageAtCursor = Effect.fnUntraced(function* (
  { draft, signature, caller: { principal } }: Dispatch,
  decoded: Decoded<Args>,
  source: CursorSource<unknown, AppFailure>,
  request: Request,
  maxLimit: number
) {
  // The spec's Layer has asked for it.
  const key = yield* Effect.orDie(Effect.flatMap(Effect.serviceOption(CursorKey), Effect.fromOption))
  const [ordering, reads] = [sortsOf(request.ordering), Struct.pick(yield* decoded.json, signature.readNames)]
  const query = yield* digestOf(draft.name, principal.tenantId ?? "", principal.id, ordering, reads)
  const after = request.cursor ? yield* key.open(request.cursor, query) : undefined
  const limit = Math.min(request.limit ?? defaultLimit, maxLimit)
  const found = yield* attempt(() => source.seek({ after, limit: limit + 1, ordering }))
  const items = found.slice(0, limit).map(({ row }) => row)
  if (found.length <= limit) return { items, hasNext: false }
  return { items, hasNext: true, nextCursor: yield* key.seal(found[limit - 1]!.position, query) }
})

/** Asks a list's selector for its source, and takes from that the page which the caller asked for. */
export const takePage = (
  call: Dispatch,
  args: Args,
  decoded: Decoded<Args>
): Effect.Effect<Page, ServiceValidationError | AppFailure> => {
  const { draft, signature, options, caller } = call
  const { page, cursor, limit, ordering }: Request = decoded.value
  // On any other list, "count" may be the name of a read.
  const count = draft.paging !== "optional-count" || decoded.value.count !== false
  const request = { page, cursor, limit, count, ordering: ordering?.length ? ordering : draft.defaultOrdering }
  const maxLimit = Math.min(signature.maxLimit, options.maxLimit ?? Infinity)
  return Effect.flatMap(
    attempt(() => draft.lookup!(args, caller)),
    (source): Effect.Effect<Page, ServiceValidationError | AppFailure> => {
      if (Array.isArray(source))
        return Effect.die(
          new DeclarationError(draft.name, "its selector gave an array; wrap that in Paging.fromArray.")
        )
      return draft.paging === "cursor"
        ? pageAtCursor(call, decoded, source as CursorSource<unknown, AppFailure>, request, maxLimit)
        : paginateOutput(source as ListSource<unknown, AppFailure>, request, maxLimit)
    }
  )
}
