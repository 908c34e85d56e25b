import { useQuery, useQueryClient } from "@tanstack/react-query"
import * as Record from "effect/Record"
import { Check, Clock, Pencil, ShieldQuestion } from "lucide-react"
import { type MouseEvent, useLayoutEffect, useRef, useState } from "react"
import { Link } from "wouter"
import { catalog, useOverview } from "../api/catalog.ts"
import { issuesOf, path, post, request, statusOf } from "../api/http.ts"
import { resumeRun } from "../api/runs.ts"
import type { Approval, Json } from "../api/wire.ts"
import { useWrite } from "../api/write.ts"
import type { Failure } from "../parts/failures.ts"
import { handsFocusOn } from "../parts/focus.ts"
import { fromNow, inWords } from "../parts/format.ts"
import { type FormSchema, schemaLike } from "../parts/formSchema.ts"
import { issuesUnder, SchemaForm } from "../parts/SchemaForm.tsx"
import { Notice, Problem } from "../parts/states.tsx"
import { Arguments, Request, titleOf } from "./Changes.tsx"
import { WhyAsked } from "./Origins.tsx"
import { mayChange, Verdict, whyAgain } from "./Verdict.tsx"

interface Decision {
  readonly approve: boolean
  readonly reason?: string
  readonly arguments?: Json | undefined
}

/** An approval as it stands, kept up until there is no more to learn. */
export const useApproval = (id: string, enabled = true) =>
  useQuery({
    queryKey: ["approval", id],
    queryFn: () => request<Approval>(path`/approvals/${id}`),
    enabled,
    refetchInterval: ({ state }) => statusOf(state.error) !== 404 && (!state.data || mayChange(state.data)) && 1500
  })

/** The server names a field by its path, and the form by its label. */
const byLabel = (error: Error): Failure => {
  const issues = issuesUnder(issuesOf(error), "arguments")
  if (issues.length === 0) return error
  const labels = new Set(issues.flatMap(({ path }) => path.slice(0, 1).map((name) => inWords(String(name)))))
  return { message: `Nothing was approved. Please check: ${[...labels].join(", ") || "your changes"}.` }
}

/** A card that shrank would pull the next one's Approve under the pointer. */
const useHeldHeight = (isHeld: boolean) => {
  const [box, height] = [useRef<HTMLFormElement>(null), useRef(0)]
  useLayoutEffect(() => {
    if (isHeld) return void (box.current!.style.minHeight = `${height.current}px`)
    const observer = new ResizeObserver(([entry]) => (height.current = entry!.borderBoxSize[0]!.blockSize))
    observer.observe(box.current!)
    return () => observer.disconnect()
  }, [box, height, isHeld])
  return box
}

/** The first click may have been on something else, which then moved away. */
const ignoreSecondClick = (event: MouseEvent) => event.detail > 1 && event.preventDefault()

interface Props {
  /** As a run tells of it, it has no `status`, and may have been decided since. */
  readonly approval: Approval
  /** A list that is kept fresh has it as pending, so the card need not ask. */
  readonly isListed?: boolean
  /** On the approval's own page. */
  readonly isAlone?: boolean
}

/** A request, the means to decide it, and then in the same place what became of it. */
export const ApprovalCard = ({ approval: given, isListed = false, isAlone = false }: Props) => {
  const [{ user }, client] = [useOverview(), useQueryClient()]
  const latest = useApproval(given.id, !isListed)
  const approval = latest.data ?? given
  const { id, runId, ownerId = user.id, agent, createdAt, expiresAt, isPlan, askedAgain, decision } = approval
  const isGone = statusOf(latest.error) === 404
  const isDecidable = approval.status === "pending" && !isGone
  const [wasDecidable, setWasDecidable] = useState(isDecidable)
  if (isDecidable && !wasDecidable) setWasDecidable(true)
  const [mode, setMode] = useState<"read" | "edit" | "deny">("read")
  const [edited, setEdited] = useState<Json | undefined>()
  const [reason, setReason] = useState("")
  const [card, footer] = [useHeldHeight(wasDecidable && !isDecidable), useRef<HTMLElement>(null)]
  useLayoutEffect(() => handsFocusOn(card.current), [card])
  const form = useQuery({
    queryKey: ["form", id],
    queryFn: () => catalog((specs) => specs.get_approval_form({ id })),
    staleTime: Infinity,
    enabled: wasDecidable
  })

  // A decision that was refused or whose answer was lost is looked up too: there may be one all the same.
  const catchUp = async () => {
    const { data } = await latest.refetch()
    // Only its owner may resume a run. Should this fail, opening its conversation does it.
    if (data?.decision && runId && ownerId === user.id) resumeRun(runId).catch(() => {})
    void client.invalidateQueries({ queryKey: ["approvals"] })
  }
  const decide = useWrite(
    `approvals/${id}`,
    (decision: Decision, delivery) => post<Approval>(path`/approvals/${id}`, decision, delivery),
    {
      onSuccess: (decided) => {
        client.setQueryData(["approval", id], decided)
        return catchUp()
      },
      onError: catchUp
    }
  )
  const enter = (next: typeof mode) => () => {
    if (decide.isPending) return
    decide.reset()
    setEdited(approval.arguments)
    setMode(next)
  }
  const decisions: Record<typeof mode, Decision> = {
    read: { approve: true },
    edit: { approve: true, arguments: edited },
    deny: { approve: false, ...(reason.trim() && { reason }) }
  }
  const isOwnDecision = decision?.by === user.id && decide.input?.approve === decision.approve
  const isTooLate = wasDecidable && decision?.by !== undefined && !isOwnDecision
  const isEditedSince = mode === "edit" && decide.input?.arguments !== edited
  // A plan's description is its instructions to the model.
  const description = approval.confirm ?? (isPlan ? undefined : form.data?.description)
  const schema = (form.data?.inputSchema as FormSchema | undefined) ?? schemaLike(approval.arguments)
  const fixed = form.data?.fixed ?? []
  const isEditable = !isPlan && Object.keys(schema.properties ?? {}).some((name) => !fixed.includes(name))

  return (
    <form
      ref={card}
      className="card approval"
      onSubmit={(event) => {
        event.preventDefault()
        footer.current!.focus({ preventScroll: true })
        if (isDecidable && !decide.isPending) void decide.send(decisions[mode])
      }}
    >
      <header>
        <span className={isDecidable ? "emblem warn" : "emblem settled"}>
          <ShieldQuestion />
        </span>
        <div className="grow">
          <h2>{titleOf(approval)}</h2>
          <p className="muted">
            For <strong>{ownerId}</strong>
            {agent && ` · through ${agent}`}
            {createdAt && ` · asked ${fromNow(createdAt)}`}
            {isDecidable && expiresAt && ` · expires ${fromNow(expiresAt)}`}
          </p>
        </div>
        {!isAlone && (
          <Link className="details" href={path`/approvals/${id}`}>
            Details
          </Link>
        )}
      </header>
      <div className="stack padded grow">
        {askedAgain && askedAgain.code !== "further_approval" && (
          <Notice tone="warn">
            <strong>Asked again.</strong> This was approved before and nothing was done, because{" "}
            {whyAgain[askedAgain.code]}. Please check it again.
          </Notice>
        )}
        {approval.exposure && <WhyAsked exposure={approval.exposure} />}
        {description && <p>{description}</p>}
        {isDecidable && mode === "edit" ? (
          <>
            <Arguments
              value={Record.filter(approval.arguments, (_, name) => fixed.includes(name))}
              origins={approval.exposure?.origins}
            />
            <SchemaForm
              schema={schema}
              fixed={fixed}
              value={edited}
              set={setEdited}
              issues={issuesUnder(issuesOf(decide.error), "arguments")}
            />
          </>
        ) : (
          <Request approval={approval} />
        )}
        {isDecidable && mode === "deny" && (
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
        {isDecidable && !isEditedSince && <Problem error={decide.error && byLabel(decide.error)} />}
        {!approval.status && !isGone && <Problem error={latest.error} />}
        {isDecidable && <Problem error={form.error} retry={form.refetch} />}
      </div>
      <footer className="row" ref={footer} tabIndex={-1} aria-live="polite">
        {isGone ? (
          <Notice tone="neutral">This request is gone, or no longer yours to decide.</Notice>
        ) : (
          approval.status && !isDecidable && <Verdict approval={approval} isTooLate={isTooLate} />
        )}
        {isDecidable && form.data?.mayDecide === false && (
          <p className="row muted" role="status">
            <Clock /> Waiting for someone who may approve this.
          </p>
        )}
        {isDecidable && form.data?.mayDecide && (
          // Keyed, or the click that opens a mode could land on the button that confirms it.
          <fieldset
            key={mode}
            ref={handsFocusOn}
            className="row"
            aria-label={titleOf(approval)}
            aria-busy={decide.isPending}
          >
            {mode === "read" ? (
              <>
                <button className="primary" onClick={ignoreSecondClick}>
                  <Check /> Approve
                </button>
                {isEditable && (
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
                <button className={mode === "edit" ? "primary" : "danger"} onClick={ignoreSecondClick}>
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
