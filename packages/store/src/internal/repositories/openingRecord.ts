// For queries on `spec_agents_approvals` that also read its audit records, as `r`.

export const sameOwner = "r.tenant_id = spec_agents_approvals.tenant_id and r.owner_id = spec_agents_approvals.owner_id"

/** What follows `from` to find the record that asked for the approval. */
export const openingRecord = `
  spec_agents_audit r where ${sameOwner} and r.outcome = 'approval_required'
    and r.created_at >= spec_agents_approvals.created_at
    and r.run_id is not distinct from (select id from spec_agents_runs where key = spec_agents_approvals.run_key)
    and strpos(r.body, '"approvalId":"' || spec_agents_approvals.id || '"') > 0
  order by r.created_at, r.key limit 1`
