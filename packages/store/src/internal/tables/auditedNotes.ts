// The JSON is read and changed as text, since PostgreSQL parses none that holds a NUL.

const text = String.raw`"([^"\\]|\\.)*"`
const secret = String.raw`"\[secret\]"`
/** Arguments that show no more than the note's name. */
const clean = String.raw`'^\{"arguments":(\{("name":${text}|${text}:${secret}|,)*\}|${secret}|"\[too large\]"|null),'`
const withoutText = `regexp_replace(body, '"text":${text}', '"text":"[secret]"')`
/** A call that was refused may have the text under any key, or in JSON that was cut short. */
const withoutArguments = String.raw`regexp_replace(
  body, '^\{"arguments":.*,"durationMillis":', '{"arguments":"[secret]","durationMillis":')`

/**
 * Release 0.1 put a note's text into the audit record of `memory_write`, and its processes go on doing so during a
 * deploy. This masks it. It is part of a migration, and more conditions may follow it.
 */
export const maskAuditedNotes: string = `
  update spec_agents_audit
  set body = case when outcome = 'ok' or ${withoutText} ~ ${clean} then ${withoutText} else ${withoutArguments} end
  where name = 'memory_write' and transport = 'agent' and body !~ ${clean}`
