import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query"
import { Check, Clock, Pencil, ShieldQuestion } from "lucide-react"
import { useState } from "react"
import { catalog, useOverview } from "../api/catalog.ts"
import { ApiError, path, post } from "../api/http.ts"
import { resumeRun } from "../api/runs.ts"
import type { Approval, Json } from "../api/wire.ts"
import { fromNow, inWords } from "../parts/format.ts"
import { type FormSchema, schemaLike } from "../parts/formSchema.ts"
import { issuesUnder, SchemaForm } from "../parts/SchemaForm.tsx"
import { Problem } from "../parts/states.tsx"
import { Value } from "../parts/values.tsx"
import { Changes, titleOf } from "./Changes.tsx"

interface Decision {
  readonly approve: boolean
  readonly reason?: string
  readonly arguments?: Json | undefined
}

/** The server names a field by its path, and the form by its label. */
const plainly = (error: Error) => {
  const issues = error instanceof ApiError ? issuesUnder(error.issues, "arguments") : []
  const fields = new Set(issues.map(({ path }) => path[0]))
  return fields.size === 0 || fields.has(undefined)
    ? error
    : new Error(`Nothing was approved. Please check: ${[...fields].map((name) => inWords(String(name))).join(", ")}.`)
}

export const ApprovalCard = ({
  approval,
  onDecided
}: {
  approval: Approval
  onDecided?: (approved: boolean) => void
}) => {
  const { id, runId, ownerId, agent, createdAt, expiresAt, preview } = approval
  const [{ user }, client] = [useOverview(), useQueryClient()]
  const [mode, setMode] = useState<"read" | "edit" | "deny">("read")
  const [edited, setEdited] = useState<Json | undefined>()
  const [reason, setReason] = useState("")
  const form = useQuery({
    queryKey: ["form", id],
    queryFn: () => catalog((specs) => specs.get_approval_form({ id })),
    staleTime: Infinity
  })
  const decide = useMutation({
    mutationFn: (decision: Decision) => post(path`/approvals/${id}`, decision),
    onSuccess: (_, { approve }) => {
      // Only its owner may resume a run. Should this fail, opening its conversation does it.
      if (runId && ownerId === user.id) resumeRun(runId).catch(() => {})
      onDecided?.(approve)
      void client.invalidateQueries({ queryKey: ["approvals"] })
    }
  })
  const isPlan = (preview?.changes.length ?? 0) > 1
  const isSettled = decide.isPending || decide.isSuccess
  const enter = (next: typeof mode) => () => {
    decide.reset()
    setEdited(approval.arguments)
    setMode(next)
  }
  const decisions: Record<typeof mode, Decision> = {
    read: { approve: true },
    edit: { approve: true, arguments: edited },
    deny: { approve: false, ...(reason.trim() && { reason }) }
  }

  return (
    <form
      className="card approval"
      aria-label={titleOf(approval)}
      onSubmit={(event) => {
        event.preventDefault()
        if (!isSettled) decide.mutate(decisions[mode])
      }}
    >
      <header>
        <span className="emblem warn">
          <ShieldQuestion />
        </span>
        <div>
          <h2>{titleOf(approval)}</h2>
          <p className="muted">
            For <strong>{ownerId ?? user.id}</strong>
            {agent && ` · through ${agent}`}
            {createdAt && ` · asked ${fromNow(createdAt)}`}
            {expiresAt && ` · expires ${fromNow(expiresAt)}`}
          </p>
        </div>
      </header>
      <div className="stack padded">
        {(approval.confirm ?? form.data?.description) && <p>{approval.confirm ?? form.data?.description}</p>}
        {mode === "edit" ? (
          <SchemaForm
            schema={(form.data?.inputSchema as FormSchema | undefined) ?? schemaLike(approval.arguments)}
            fixed={form.data?.fixed ?? []}
            value={edited}
            set={setEdited}
            issues={decide.error instanceof ApiError ? issuesUnder(decide.error.issues, "arguments") : []}
          />
        ) : (
          <>
            {!isPlan && <Value value={approval.arguments} />}
            {preview && <Changes changes={preview.changes} />}
          </>
        )}
        {mode === "deny" && (
          <label className="field">
            Reason
            <input
              autoFocus
              value={reason}
              placeholder="Whoever asked will be told this"
              onChange={({ target }) => setReason(target.value)}
            />
          </label>
        )}
        <Problem error={decide.error && plainly(decide.error)} />
        <Problem error={form.error} retry={form.refetch} />
      </div>
      <footer className="row">
        {form.data?.mayDecide === false && (
          <p className="row muted" role="status">
            <Clock /> Waiting for someone who may approve this.
          </p>
        )}
        {form.data?.mayDecide && (
          // Keyed, or the click that opens a mode could land on the button that confirms it.
          <fieldset key={mode} className="row" disabled={isSettled}>
            {mode === "read" ? (
              <>
                <button className="primary">
                  <Check /> Approve
                </button>
                {!isPlan && (
                  <button type="button" onClick={enter("edit")}>
                    <Pencil /> Edit
                  </button>
                )}
                <button type="button" onClick={enter("deny")}>
                  Deny
                </button>
              </>
            ) : (
              <>
                <button type="button" autoFocus={mode === "edit"} onClick={enter("read")}>
                  Back
                </button>
                <button className={mode === "edit" ? "primary" : "danger"}>
                  {mode === "edit" ? "Approve with changes" : "Deny request"}
                </button>
              </>
            )}
          </fieldset>
        )}
      </footer>
    </form>
  )
}
