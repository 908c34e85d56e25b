/**
 * Release 0.1 put a note's text into the audit record of `memory_write`, and its processes go on doing so during a
 * deploy. This masks it. It is part of a migration, and more conditions may follow it. The JSON is changed as text,
 * since PostgreSQL parses none that holds a NUL.
 */
export const maskAuditedNotes: string = String.raw`
  update spec_agents_audit set body = regexp_replace(body, '"text":"([^"\\]|\\.)*"', '"text":"[secret]"')
  where name = 'memory_write' and transport = 'agent' and strpos(body, '"text":"[secret]"') = 0
    and strpos(body, '"text":"') > 0`
