import { useQuery } from "@tanstack/react-query"
import { CalendarClock, Plus, Trash2, Unplug } from "lucide-react"
import { useRef, useState } from "react"
import { Link } from "wouter"
import { operationsQuery } from "../api/catalog.ts"
import { path, statusOf } from "../api/http.ts"
import { fromNow, inWords, moment } from "../parts/format.ts"
import { Page, Status } from "../parts/layout.tsx"
import { Empty, Loaded, Problem } from "../parts/states.tsx"
import { Value } from "../parts/values.tsx"
import { type Routine, routinesQuery, usePathOf, useRoutineWrite } from "./api.ts"
import { RoutineForm } from "./RoutineForm.tsx"
import { cronInWords } from "./schedule.ts"

const LastFiring = ({ routine: { last, workflow } }: { routine: Routine }) => {
  if (!last) return <span className="muted">Not yet</span>
  const { at, outcome, code, startedId } = last
  const why = outcome === "skipped" ? "the one before had not finished" : code && inWords(code).toLowerCase()
  return (
    <>
      {inWords(outcome)} {fromNow(at)}
      {why && `: ${why}`}.{" "}
      {startedId && (
        <Link href={workflow === undefined ? path`/runs/${startedId}` : path`/runs/workflows/${startedId}`}>
          View the latest run
        </Link>
      )}
    </>
  )
}

const Card = ({ routine, onDeleted }: { routine: Routine; onDeleted: () => void }) => {
  const { id, name, cron, timeZone, status, nextAt, agent, prompt, workflow, args } = routine
  const [isEditing, setEditing] = useState<boolean>()
  const mayEdit = usePathOf("schedule_routine") !== undefined
  const [pause, resume, remove] = [
    useRoutineWrite("pause_routine", id),
    useRoutineWrite("resume_routine", id),
    useRoutineWrite("delete_routine", id)
  ]
  // Each has a button of its own, so a second click, or a change made elsewhere, never does the opposite.
  const switches = [
    { label: "Pause", write: pause, isDone: status === "paused" },
    { label: "Resume", write: resume, isDone: status === "active" }
  ]
  const act = (write: typeof pause) => {
    for (const other of [pause, resume, remove]) {
      // Its old key would be answered as before, though the routine has changed since.
      if (other !== write) other?.forget()
      other?.reset()
    }
    return write!.send({ id })
  }
  const failure = switches.find(({ write, isDone }) => write?.error && !isDone)?.write?.error ?? remove?.error
  if (isEditing) return <RoutineForm routine={routine} taken={[]} close={() => setEditing(false)} />
  return (
    <section className="card padded stack" aria-label={name}>
      <header className="row">
        <h2 className="grow">{name}</h2>
        <Status code={status} />
      </header>
      <dl className="facts">
        <dt>When</dt>
        <dd>
          {cronInWords(cron)} ({timeZone})
        </dd>
        <dt>{workflow === undefined ? `Asks ${inWords(agent ?? "")}` : `Starts ${inWords(workflow)}`}</dt>
        <dd>
          <Value value={prompt ?? args} />
        </dd>
        <dt>Next</dt>
        <dd>{nextAt ? `${moment(nextAt)}, your time` : <span className="muted">Not until it is resumed</span>}</dd>
        <dt>Last</dt>
        <dd>
          <LastFiring routine={routine} />
        </dd>
      </dl>
      <div className="row wrap">
        {switches.map(
          ({ label, write, isDone }) =>
            write && (
              <button key={label} aria-disabled={isDone} onClick={() => isDone || act(write)}>
                {label}
              </button>
            )
        )}
        {mayEdit && (
          <button autoFocus={isEditing === false} onClick={() => setEditing(true)}>
            Edit
          </button>
        )}
        {remove && (
          <button
            className="quiet icon"
            aria-label="Delete"
            onClick={() => confirm(`Delete "${name}"? What it has started goes on.`) && act(remove).then(onDeleted)}
          >
            <Trash2 />
          </button>
        )}
      </div>
      <Problem error={statusOf(failure) === 404 ? undefined : failure} />
    </section>
  )
}

const List = ({ listPath }: { listPath: string }) => {
  const query = useQuery(routinesQuery(listPath))
  const [isAdding, setAdding] = useState(false)
  const [mayAdd, adder] = [usePathOf("schedule_routine") !== undefined, useRef<HTMLButtonElement>(null)]
  const refocus = () => adder.current?.focus()
  return (
    <Loaded query={query}>
      {(routines) => (
        <>
          {mayAdd && (
            <div>
              <button ref={adder} className="primary" aria-expanded={isAdding} onClick={() => setAdding(true)}>
                <Plus /> New routine
              </button>
            </div>
          )}
          {isAdding && (
            <RoutineForm
              taken={routines.map(({ name }) => name)}
              close={() => {
                setAdding(false)
                refocus()
              }}
            />
          )}
          {routines.map((routine) => (
            <Card key={routine.id} routine={routine} onDeleted={refocus} />
          ))}
          {routines.length === 0 && !isAdding && (
            <Empty icon={CalendarClock} title="No routines">
              Add one to have something done every morning, say.
            </Empty>
          )}
        </>
      )}
    </Loaded>
  )
}

export const Routines = () => {
  const listPath = usePathOf("list_routines")
  return (
    <Page title="Routines" lead="Prompts and workflows that run at set times, with your rights.">
      <Loaded query={useQuery(operationsQuery)}>
        {() =>
          listPath ? (
            <List listPath={listPath} />
          ) : (
            <Empty icon={Unplug} title="Not set up">
              This app does not serve routines.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  )
}
