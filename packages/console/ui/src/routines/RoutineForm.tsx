import { useState } from "react"
import { useOverview } from "../api/catalog.ts"
import { issuesOf } from "../api/http.ts"
import type { Json, JsonObject } from "../api/wire.ts"
import { Field, Options } from "../parts/Field.tsx"
import { inWords } from "../parts/format.ts"
import { blankOf, type FormSchema } from "../parts/formSchema.ts"
import { issuesUnder, SchemaForm } from "../parts/SchemaForm.tsx"
import { Notice, Problem } from "../parts/states.tsx"
import { type Routine, useRoutineWrite } from "./api.ts"
import { days, fromCron, toCron } from "./schedule.ts"

const textsOf = (routine: Routine | undefined, firstTask: string) => {
  const { name = "", cron = "0 9 * * 1-5", prompt = "", agent, workflow } = routine ?? {}
  return {
    name,
    cron,
    prompt,
    ...(fromCron(cron) ?? { on: "cron", time: "09:00" }),
    timeZone: routine?.timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
    task: routine ? (workflow === undefined ? `agent:${agent}` : `workflow:${workflow}`) : firstTask
  }
}

interface Props {
  /** The one to change. Without it, the form adds one. */
  readonly routine?: Routine
  /** The names that saving would replace. */
  readonly taken: ReadonlyArray<string>
  readonly close: () => void
}

export const RoutineForm = ({ routine, taken, close }: Props) => {
  const { agents, workflows } = useOverview().schedulable
  const tasks = Object.fromEntries([
    ...agents.map((name) => [`agent:${name}`, `Ask ${inWords(name)}`]),
    ...workflows.map(({ name }) => [`workflow:${name}`, `Start ${inWords(name)}`])
  ])
  const [texts, setTexts] = useState(textsOf(routine, Object.keys(tasks)[0] ?? ""))
  const [args, setArgs] = useState<Json | undefined>(routine?.args)
  const save = useRoutineWrite("schedule_routine", routine?.id ?? "new")!
  const [name, workflow] = [texts.name.trim(), workflows.find(({ name }) => texts.task === `workflow:${name}`)]
  const schema = workflow?.inputSchema as FormSchema | undefined
  const given = args ?? (schema && blankOf(schema)) ?? {}
  // After a lost answer the name may be taken by this very routine.
  const replaces = taken.includes(name) && save.input?.["name"] !== name

  const issues = issuesOf(save.error)
  const issueOf = (...fields: ReadonlyArray<string>) =>
    issues.find(({ path }) => fields.includes(`${path[0]}`))?.message
  const bound = (field: keyof typeof texts) => ({
    value: texts[field],
    required: true,
    onChange: ({ target: { value } }: { target: { value: string } }) => {
      setTexts({ ...texts, ...(field === "on" && texts.on !== "cron" && { cron: toCron(texts) }), [field]: value })
      if (field === "task") setArgs(undefined)
      save.reset()
    }
  })
  const submit = async () => {
    const task: JsonObject = workflow
      ? { workflow: workflow.name, args: given }
      : { agent: texts.task.replace("agent:", ""), prompt: texts.prompt }
    const cron = texts.on === "cron" ? texts.cron.trim() : toCron(texts)
    if (await save.send({ name, cron, timeZone: texts.timeZone.trim(), ...task })) close()
  }

  return (
    <form
      className="card padded stack"
      aria-label={routine ? `Edit ${routine.name}` : "New routine"}
      onSubmit={(event) => {
        event.preventDefault()
        void submit()
      }}
    >
      <h2>{routine?.name ?? "New routine"}</h2>
      <div className="fields">
        {!routine && (
          <Field label="Name" issue={issueOf("name")}>
            {(control) => <input {...control} {...bound("name")} autoFocus />}
          </Field>
        )}
        <Field label="When">
          {(control) => (
            <select {...control} {...bound("on")} autoFocus={routine !== undefined}>
              <Options words={{ ...days, cron: "By a cron expression" }} />
            </select>
          )}
        </Field>
        <Field label={texts.on === "cron" ? "Cron expression" : "At"} issue={issueOf("cron")}>
          {(control) =>
            texts.on === "cron" ? (
              <input {...control} {...bound("cron")} type="text" />
            ) : (
              <input {...control} {...bound("time")} type="time" />
            )
          }
        </Field>
        <Field label="Time zone" issue={issueOf("timeZone")}>
          {(control) => <input {...control} {...bound("timeZone")} />}
        </Field>
        <Field label="Task" issue={issueOf("agent", "workflow")}>
          {(control) => (
            <select {...control} {...bound("task")}>
              <Options words={tasks} />
            </select>
          )}
        </Field>
      </div>
      {schema ? (
        <SchemaForm
          key={texts.task}
          schema={schema}
          value={given}
          set={(next) => {
            setArgs(next)
            save.reset()
          }}
          issues={issuesUnder(issues, "args")}
        />
      ) : (
        <Field label="Prompt" issue={issueOf("prompt")}>
          {(control) => (
            <textarea {...control} {...bound("prompt")} placeholder="Each time starts a new conversation with this." />
          )}
        </Field>
      )}
      {replaces && <Notice tone="warn">You have a routine of this name. Saving replaces it.</Notice>}
      <Problem error={save.error} />
      <div className="row">
        <button className="primary" aria-disabled={save.isPending}>
          {replaces ? "Replace" : "Save"}
        </button>
        <button type="button" onClick={close}>
          Cancel
        </button>
      </div>
    </form>
  )
}
