-- A row of each table as release 0.1 writes it. Every later release must read these, so they never change.
insert into spec_agents_conversations (tenant_id, owner_id, id, agent, metadata, created_at, updated_at)
values ('acme', 'ada\u0000', 'chat', 'desk', '{"text":"\ufeffa\u0000\ud800"}', 1, 2);

insert into spec_agents_messages (conversation_key, seq, run_id, call_id, body, created_at)
values
  (1, 1, 'run', null, '{"message":{"role":"assistant","content":[{"type":"tool-call","id":"open","name":"refund","params":{}}]},"provider":"scripted"}', 5),
  (1, 2, 'run', 'call', '{"message":{"role":"assistant","content":"Message 2"},"note":"\ufeffa\u0000\ud800"}', 5);

insert into spec_agents_started_calls (conversation_key, call_id, created_at) values (1, 'open', 5);

insert into spec_agents_runs
  (conversation_key, tenant_id, owner_id, id, agent, first_seq, status, epoch, lease_until, body, created_at)
values (1, 'acme', 'ada\u0000', 'run', 'desk', 1, 'awaiting_approval', 1, 0,
  '{"text":"\ufeffa\u0000\ud800","usage":{"inputTokens":1,"cacheReadTokens":2,"cacheWriteTokens":3,"outputTokens":4}}', 2);

insert into spec_agents_steps (run_key, index, provider, model, body, created_at)
values (1, 1, 'scripted', 'scripted',
  '{"finishReason":"stop","usage":{"inputTokens":1,"cacheReadTokens":2,"cacheWriteTokens":3,"outputTokens":4}}', 5);

insert into spec_agents_events (run_key, last_id, body)
values (1, 2, '[{"id":1,"type":"text_delta","step":1,"delta":"text"},{"id":2,"type":"text_delta","step":1,"delta":"text"}]');

insert into spec_agents_approvals
  (run_key, tenant_id, owner_id, id, call_id, agent, tool, decider, status, body, decision, created_at, expires_at)
values (1, 'acme', 'ada\u0000', 'a', 'call_a', 'desk', 'refund', 'owner', 'denied',
  '{"arguments":{"amount":10},"fixed":[],"summary":"Refund"}', '{"by":"grace","at":7,"reason":"\ufeffa\u0000\ud800"}', 5, 9e12);

insert into spec_agents_approvals
  (tenant_id, owner_id, id, call_id, is_current, tool, decider, status, body, created_at, expires_at)
values ('acme', 'ada\u0000', 'b', 'call_b', true, 'refund', 'approver', 'pending',
  '{"arguments":{"amount":10},"fixed":[],"summary":"Refund"}', 5, 9e12);

insert into spec_agents_keys (tenant_id, owner_id, id, fingerprint, answer, lease_until, expires_at)
values ('acme', 'ada\u0000', 'k', 'f', '{"text":"\ufeffa\u0000\ud800"}', 5, 9e12);
