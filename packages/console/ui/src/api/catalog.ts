import { queryOptions, useQuery } from "@tanstack/react-query"
import * as Effect from "effect/Effect"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import { NotPermitted } from "effect-spec-agents"
import { SpecsClient } from "effect-spec-agents/http"
import { type Overview, registry } from "../../../src/CatalogSpecs.ts"
import { prefix } from "../../../src/internal/prefix.ts"
import { allPages, ApiError, basePath, unreachable } from "./http.ts"
import { token } from "./token.ts"

export type { ApprovalForm, Feature, Operation, Overview } from "../../../src/CatalogSpecs.ts"

const client = () => SpecsClient.make(registry, { baseUrl: location.origin + basePath + prefix, token: token() })

const toApiError = (error: Error) => {
  if (error instanceof SpecsClient.RequestFailed)
    return error.status ? new ApiError(error.status, error) : unreachable()
  return new ApiError(error instanceof NotPermitted ? 401 : 400, { message: error.message })
}

/** Calls the catalog with the typed client. */
export const catalog = <A>(
  call: (specs: Effect.Success<ReturnType<typeof client>>) => Effect.Effect<A, Error>
): Promise<A> =>
  Effect.flatMap(client(), call).pipe(
    Effect.mapError(toApiError),
    Effect.provide(FetchHttpClient.layer),
    Effect.runPromise
  )

export const overviewQuery = queryOptions({
  queryKey: ["overview"],
  queryFn: () => catalog((specs) => specs.get_overview()),
  staleTime: Infinity
})

export const operationsQuery = queryOptions({
  queryKey: ["operations"],
  queryFn: () => allPages((page) => catalog((specs) => specs.list_operations({ page, limit: 200 })))
})

/** For screens, which are shown only once it has come. */
export const useOverview = (): Overview => useQuery(overviewQuery).data!
