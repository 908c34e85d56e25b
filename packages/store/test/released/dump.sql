-- What commit 08680af stored when it ran record.ts, from pg_dump. It never changes.
CREATE FUNCTION public.spec_agents_workflow_wake() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
    begin
      update spec_agents_workflow_steps set wake_at = 0 where approval_id = old.id;
      return null;
    end $$;
CREATE TABLE public.invoices (
    id integer NOT NULL,
    cents integer NOT NULL
);
CREATE TABLE public.refunds (
    key text NOT NULL,
    cents integer NOT NULL,
    state text NOT NULL
);
CREATE TABLE public.sent (
    id integer NOT NULL,
    what text NOT NULL,
    key text NOT NULL
);
CREATE SEQUENCE public.sent_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.sent_id_seq OWNED BY public.sent.id;
CREATE TABLE public.spec_agents_approvals (
    key bigint NOT NULL,
    run_key bigint,
    tenant_id text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    call_id text NOT NULL,
    is_current boolean DEFAULT false NOT NULL,
    agent text,
    tool text NOT NULL,
    decider text NOT NULL,
    status text NOT NULL,
    body text NOT NULL,
    decision text,
    unheeded_since double precision,
    created_at double precision NOT NULL,
    expires_at double precision NOT NULL
);
ALTER TABLE public.spec_agents_approvals ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.spec_agents_approvals_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.spec_agents_attachment_uses (
    conversation_key bigint NOT NULL,
    attachment_key bigint NOT NULL
);
CREATE TABLE public.spec_agents_attachments (
    key bigint NOT NULL,
    tenant_id text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    blob_id text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL,
    created_at double precision NOT NULL
);
ALTER TABLE public.spec_agents_attachments ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.spec_agents_attachments_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.spec_agents_audit (
    key bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    tenant_id text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C",
    transport text NOT NULL COLLATE pg_catalog."C",
    run_id text COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    outcome text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL,
    created_at double precision NOT NULL
);
ALTER TABLE public.spec_agents_audit ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.spec_agents_audit_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.spec_agents_blobs (
    id text NOT NULL COLLATE pg_catalog."C",
    part integer NOT NULL,
    bytes bytea NOT NULL
);
CREATE TABLE public.spec_agents_budgets (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant_id text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C",
    used double precision NOT NULL
);
CREATE TABLE public.spec_agents_cluster_locks (
    shard_id character varying(50) NOT NULL,
    address character varying(255) NOT NULL,
    acquired_at timestamp without time zone NOT NULL
);
CREATE TABLE public.spec_agents_cluster_messages (
    id bigint NOT NULL,
    rowid bigint NOT NULL,
    message_id character varying(255),
    shard_id character varying(50) NOT NULL,
    entity_type character varying(150) NOT NULL,
    entity_id character varying(255) NOT NULL,
    kind integer NOT NULL,
    tag character varying(50),
    payload text,
    headers text,
    trace_id character varying(32),
    span_id character varying(16),
    sampled boolean,
    processed boolean DEFAULT false NOT NULL,
    request_id bigint NOT NULL,
    reply_id bigint,
    last_reply_id bigint,
    last_read timestamp without time zone,
    deliver_at bigint
);
CREATE SEQUENCE public.spec_agents_cluster_messages_rowid_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.spec_agents_cluster_messages_rowid_seq OWNED BY public.spec_agents_cluster_messages.rowid;
CREATE TABLE public.spec_agents_cluster_migrations (
    migration_id integer NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    name text NOT NULL
);
CREATE TABLE public.spec_agents_cluster_replies (
    id bigint NOT NULL,
    rowid bigint NOT NULL,
    kind integer,
    request_id bigint NOT NULL,
    payload text NOT NULL,
    sequence integer,
    acked boolean DEFAULT false NOT NULL
);
CREATE SEQUENCE public.spec_agents_cluster_replies_rowid_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.spec_agents_cluster_replies_rowid_seq OWNED BY public.spec_agents_cluster_replies.rowid;
CREATE TABLE public.spec_agents_cluster_runner_migrations (
    migration_id integer NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    name text NOT NULL
);
CREATE TABLE public.spec_agents_cluster_runners (
    machine_id integer NOT NULL,
    address character varying(255) NOT NULL,
    runner text NOT NULL,
    healthy boolean DEFAULT true NOT NULL,
    last_heartbeat timestamp without time zone DEFAULT now() NOT NULL
);
CREATE SEQUENCE public.spec_agents_cluster_runners_machine_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.spec_agents_cluster_runners_machine_id_seq OWNED BY public.spec_agents_cluster_runners.machine_id;
CREATE TABLE public.spec_agents_contents (
    blob_id text NOT NULL COLLATE pg_catalog."C",
    tenant_id text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.spec_agents_conversations (
    key bigint NOT NULL,
    tenant_id text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL,
    metadata text NOT NULL,
    is_listed boolean DEFAULT true NOT NULL,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    parent_key bigint
);
ALTER TABLE public.spec_agents_conversations ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.spec_agents_conversations_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.spec_agents_events (
    run_key bigint NOT NULL,
    last_id double precision NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.spec_agents_keys (
    key bigint NOT NULL,
    tenant_id text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    fingerprint text NOT NULL,
    answer text,
    lease_until double precision NOT NULL,
    expires_at double precision NOT NULL
);
ALTER TABLE public.spec_agents_keys ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.spec_agents_keys_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.spec_agents_messages (
    conversation_key bigint NOT NULL,
    seq integer NOT NULL,
    run_id text NOT NULL,
    call_id text COLLATE pg_catalog."C",
    needed_from integer,
    body text NOT NULL,
    created_at double precision NOT NULL
);
CREATE TABLE public.spec_agents_migrations (
    id integer NOT NULL,
    name text NOT NULL,
    additive boolean NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.spec_agents_notes (
    key bigint NOT NULL,
    tenant_id text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    excerpt text NOT NULL,
    size integer NOT NULL,
    content text NOT NULL,
    updated_at double precision NOT NULL
);
ALTER TABLE public.spec_agents_notes ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.spec_agents_notes_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.spec_agents_runs (
    key bigint NOT NULL,
    conversation_key bigint NOT NULL,
    tenant_id text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL,
    master text,
    first_seq integer NOT NULL,
    status text NOT NULL,
    epoch integer NOT NULL,
    lease_until double precision NOT NULL,
    is_attended boolean DEFAULT false NOT NULL,
    body text NOT NULL,
    created_at double precision NOT NULL
);
ALTER TABLE public.spec_agents_runs ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.spec_agents_runs_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.spec_agents_spend (
    key bigint NOT NULL,
    tenant_id text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    run_id text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL COLLATE pg_catalog."C",
    step integer NOT NULL,
    provider text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL,
    input_tokens double precision NOT NULL,
    cache_read_tokens double precision NOT NULL,
    cache_write_tokens double precision NOT NULL,
    output_tokens double precision NOT NULL,
    usd double precision,
    holds jsonb,
    created_at double precision NOT NULL
);
ALTER TABLE public.spec_agents_spend ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.spec_agents_spend_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.spec_agents_started_calls (
    conversation_key bigint NOT NULL,
    call_id text NOT NULL COLLATE pg_catalog."C",
    created_at double precision NOT NULL
);
CREATE TABLE public.spec_agents_steps (
    run_key bigint NOT NULL,
    index integer NOT NULL,
    provider text NOT NULL,
    model text NOT NULL,
    body text NOT NULL,
    created_at double precision NOT NULL
);
CREATE TABLE public.spec_agents_workflow_executions (
    key bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    tenant_id text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL,
    turn integer NOT NULL,
    tries integer NOT NULL,
    version integer NOT NULL,
    is_due boolean NOT NULL,
    request_key text COLLATE pg_catalog."C",
    ended_at double precision,
    metadata text NOT NULL,
    body text NOT NULL
);
ALTER TABLE public.spec_agents_workflow_executions ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.spec_agents_workflow_executions_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.spec_agents_workflow_steps (
    key bigint NOT NULL,
    execution_key bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL,
    run_id text COLLATE pg_catalog."C",
    approval_id text COLLATE pg_catalog."C",
    wake_at double precision,
    body text NOT NULL
);
ALTER TABLE public.spec_agents_workflow_steps ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.spec_agents_workflow_steps_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
ALTER TABLE ONLY public.sent ALTER COLUMN id SET DEFAULT nextval('public.sent_id_seq'::regclass);
ALTER TABLE ONLY public.spec_agents_cluster_messages ALTER COLUMN rowid SET DEFAULT nextval('public.spec_agents_cluster_messages_rowid_seq'::regclass);
ALTER TABLE ONLY public.spec_agents_cluster_replies ALTER COLUMN rowid SET DEFAULT nextval('public.spec_agents_cluster_replies_rowid_seq'::regclass);
ALTER TABLE ONLY public.spec_agents_cluster_runners ALTER COLUMN machine_id SET DEFAULT nextval('public.spec_agents_cluster_runners_machine_id_seq'::regclass);
INSERT INTO public.invoices VALUES
	(1, 100),
	(2, 100),
	(3, 100),
	(6, 100),
	(7, 100),
	(9, 100),
	(4, 140),
	(5, 150),
	(8, 180);
INSERT INTO public.refunds VALUES
	('bac43df68d2783615dcebff7aeeeac89983ee03b0832a148afe035854bc9fbcd', 8, 'pending'),
	('1c37ed58e28b9d1ac104c45e4acc1aac01e7853e16899d0506b78b86acc2b0f5', 9, 'pending');
INSERT INTO public.sent VALUES
	(1, 'notify', '8e6ea954-6680-4265-9113-45dc9a4fdf20-e28c8d1888e2bb4d699cd08e-1'),
	(2, 'notify', '8e6ea954-6680-4265-9113-45dc9a4fdf20-e28c8d1888e2bb4d699cd08e-2'),
	(3, 'sign', '8e6ea954-6680-4265-9113-45dc9a4fdf20-fc1ad97086db796602110b30-1'),
	(4, 'pack', '3fb1bf8e-02d8-4077-8e5a-716e6714944f-f7769faae2fb506f2fba062f-1'),
	(5, 'ship', '3fb1bf8e-02d8-4077-8e5a-716e6714944f-fa375009197db777eda809e8-1'),
	(6, 'refund', 'bac43df68d2783615dcebff7aeeeac89983ee03b0832a148afe035854bc9fbcd'),
	(7, 'refund', '1c37ed58e28b9d1ac104c45e4acc1aac01e7853e16899d0506b78b86acc2b0f5');
INSERT INTO public.spec_agents_approvals OVERRIDING SYSTEM VALUE VALUES
	(1, 1, 'acme', 'ada', '9e45890f-34bb-4c9e-9483-ac640c021da4', 'call_0_0', false, 'clerk', 'charge', 'owner', 'pending', '{"arguments":{"id":1,"cents":10},"fixed":[],"summary":"Charge"}', NULL, NULL, 1798679656730, 1799284456730),
	(2, 2, 'acme', 'ada', 'da0cf21c-8934-448b-ae76-984124798c1f', 'call_1_0', false, 'clerk', 'credit', 'approver', 'pending', '{"arguments":{"id":2,"cents":20},"fixed":[],"rehearsed":[{"tool":"credit","summary":"Credit","arguments":{"id":2,"cents":20},"changes":[{"own":{"before":{"id":2,"cents":100},"after":{"id":2,"cents":80}},"sealed":{"before":{"id":2,"cents":100},"after":{"id":2,"cents":80}},"ignore":[]}],"needs":"approver"}],"summary":"Credit"}', NULL, NULL, 1798679656746, 1799284456746),
	(3, 3, 'acme', 'ada', '3cfa3e3f-6208-416c-934a-88cfa362a080', 'call_4_0', false, 'planner', 'apply_plan', 'owner', 'pending', '{"arguments":{},"fixed":[],"rehearsed":[{"tool":"adjust","summary":"Adjust","arguments":{"id":3,"cents":1},"changes":[{"own":{"before":{"id":3,"cents":100},"after":{"id":3,"cents":101}},"sealed":{"before":{"id":3,"cents":100},"after":{"id":3,"cents":101}},"ignore":[]}],"generated":[]},{"tool":"adjust","summary":"Adjust","arguments":{"id":3,"cents":2},"changes":[{"own":{"before":{"id":3,"cents":101},"after":{"id":3,"cents":103}},"sealed":{"before":{"id":3,"cents":101},"after":{"id":3,"cents":103}},"ignore":[]}],"generated":[]}],"isPlan":true,"summary":"Apply the plan"}', NULL, NULL, 1798679656803, 1799284456803),
	(4, NULL, 'acme', 'ada', '16969ff9-d526-44d8-8ff5-2b60390510b4', '2d84736397180e41bde46f35a2dae1445c11822993a3cdc0176b723f3a88be71', true, NULL, 'credit', 'approver', 'pending', '{"arguments":{"id":6,"cents":60},"fixed":[],"rehearsed":[{"tool":"credit","summary":"Credit","arguments":{"id":6,"cents":60},"changes":[{"own":{"before":{"id":6,"cents":100},"after":{"id":6,"cents":40}},"sealed":{"before":{"id":6,"cents":100},"after":{"id":6,"cents":40}},"ignore":[]}],"needs":"approver"}],"summary":"Credit"}', NULL, NULL, 1798679656844, 1799284456844),
	(5, 9, 'acme', 'ada', 'ed4aded3-9f0d-4921-8c1c-c31d59e28e30', 'call_12_0', false, 'clerk', 'charge', 'owner', 'pending', '{"arguments":{"id":7,"cents":70},"fixed":[],"summary":"Charge"}', NULL, NULL, 1798679657137, 1799284457137);
INSERT INTO public.spec_agents_attachment_uses VALUES
	(5, 1);
INSERT INTO public.spec_agents_attachments OVERRIDING SYSTEM VALUE VALUES
	(1, 'acme', 'lin', 'b66a7b06-92ca-4e68-83e4-e579000e2e84', 'd63b228c0e7dba45468f17b869eeb1d0e98d6a933aedddd72abdb669d2577064', '{"name":"a.csv","kind":"text","mediaType":"text/csv","charset":"utf-8","size":9}', 1798679656849);
INSERT INTO public.spec_agents_audit OVERRIDING SYSTEM VALUE VALUES
	(1, '4cafae8b-a408-4edc-9a6a-000000000002', 'acme', 'ada', 'agent', 'a8747185-0379-4189-acff-ac9b00b1024a', 'charge', 'approval_required', '{"arguments":{"id":1,"cents":10},"durationMillis":9,"agent":"clerk","callId":"call_0_0","approvalId":"9e45890f-34bb-4c9e-9483-ac640c021da4"}', 1798679656730),
	(2, 'd64089d6-09b0-49e9-9cc5-000000000002', 'acme', 'ada', 'agent', '6effdfd7-1165-4c95-9cc7-970cea115e9f', 'credit', 'approval_required', '{"arguments":{"id":2,"cents":20},"durationMillis":6,"agent":"clerk","callId":"call_1_0","approvalId":"da0cf21c-8934-448b-ae76-984124798c1f"}', 1798679656746),
	(3, '6aa30b8b-3406-478c-8793-000000000002', 'acme', 'ada', 'agent', '6c9057d3-045d-4425-99d5-215473531d6e', 'adjust', 'planned', '{"arguments":{"id":3,"cents":1},"durationMillis":9,"agent":"planner","callId":"call_2_0"}', 1798679656763),
	(4, '6aa30b8b-3406-478c-8793-000000000004', 'acme', 'ada', 'agent', '6c9057d3-045d-4425-99d5-215473531d6e', 'adjust', 'planned', '{"arguments":{"id":3,"cents":2},"durationMillis":13,"agent":"planner","callId":"call_3_0"}', 1798679656780),
	(5, '6aa30b8b-3406-478c-8793-000000000006', 'acme', 'ada', 'agent', '6c9057d3-045d-4425-99d5-215473531d6e', 'apply_plan', 'approval_required', '{"arguments":{},"durationMillis":20,"agent":"planner","callId":"call_4_0","approvalId":"3cfa3e3f-6208-416c-934a-88cfa362a080"}', 1798679656803),
	(6, 'f9f73175-544b-4ca6-b1d7-000000000002', 'acme', 'ada', 'agent', 'b716042c-4d84-4411-9bcd-344c5d9e5c6e', 'charge', 'ok', '{"arguments":{"id":4,"cents":40},"durationMillis":2,"agent":"trusted","callId":"call_5_0"}', 1798679656824),
	(7, 'ed0601db-45c2-4533-ab06-286c1be18edd', 'acme', 'ada', 'http', NULL, 'charge', 'ok', '{"arguments":{"id":5,"cents":50},"durationMillis":7}', 1798679656838),
	(8, 'febee756-35a9-4bf3-821c-6cc89aa0c32b', 'acme', 'ada', 'http', NULL, 'credit', 'approval_required', '{"arguments":{"id":6,"cents":60},"durationMillis":7,"approvalId":"16969ff9-d526-44d8-8ff5-2b60390510b4"}', 1798679656846),
	(9, '826578e4-6630-4de4-82d4-000000000002', 'acme', 'lin', 'agent', '74b66068-7e5a-447e-9aea-b39c37c441f6', 'memory_write', 'ok', '{"arguments":{"name":"seat","text":"Prefers the aisle."},"durationMillis":5,"agent":"clerk","callId":"call_7_0"}', 1798679656871),
	(10, '47cb1db5-2822-47e2-aa94-000000000002', 'acme', 'ada', 'agent', '4c9ffaa2b27faface623996b87e94f07', 'charge', 'approval_required', '{"arguments":{"id":7,"cents":70},"durationMillis":1,"agent":"clerk","callId":"call_12_0","approvalId":"ed4aded3-9f0d-4921-8c1c-c31d59e28e30"}', 1798679657137),
	(11, '077cce68-eaef-4401-a545-000000000002', 'acme', 'ada', 'agent', '81369734-60a4-44c7-8e72-82bed6824dab', 'charge', 'ok', '{"arguments":{"id":8,"cents":80},"durationMillis":2,"agent":"trusted","callId":"call_13_0"}', 1798679657227);
INSERT INTO public.spec_agents_blobs VALUES
	('d63b228c0e7dba45468f17b869eeb1d0e98d6a933aedddd72abdb669d2577064', 0, '\x612cc3a90a312c320a');
INSERT INTO public.spec_agents_cluster_messages VALUES
	(264199448035328000, 2, 'Workflow/spec-agents/8e6ea954-6680-4265-9113-45dc9a4fdf20/deferred/DurableClock/turn/1', 'default:8', 'Workflow/spec-agents', '8e6ea954-6680-4265-9113-45dc9a4fdf20', 0, 'deferred', '{"name":"DurableClock/turn/1","exit":{"_tag":"Success","value":null}}', '{}', '0f80dd3687cca1ed54c347b96e60af7a', 'd1455dd7a5f3676e', true, true, 264199448035328000, NULL, 264199448094048256, '2026-12-31 01:14:17.002713', NULL),
	(264199447557177344, 1, 'Workflow/spec-agents/8e6ea954-6680-4265-9113-45dc9a4fdf20/run/', 'default:8', 'Workflow/spec-agents', '8e6ea954-6680-4265-9113-45dc9a4fdf20', 0, 'run', '{"id":"8e6ea954-6680-4265-9113-45dc9a4fdf20"}', '{}', '8ea9d1d3f1e2f926b19aa39de1959743', 'ea4acf747ef902ea', true, true, 264199447557177344, NULL, 264199448152768512, '2026-12-31 01:14:17.01613', NULL),
	(264199448488312832, 3, 'Workflow/spec-agents/9731c74b-d90f-48fa-b7bb-4e31c3cb3bf2/run/', 'default:8', 'Workflow/spec-agents', '9731c74b-d90f-48fa-b7bb-4e31c3cb3bf2', 0, 'run', '{"id":"9731c74b-d90f-48fa-b7bb-4e31c3cb3bf2"}', '{}', 'cba3e710747a083452f847da599a32fe', 'a5b78f5d888504e9', true, true, 264199448488312832, NULL, 264199448630919168, '2026-12-31 01:14:17.110373', NULL),
	(264199448937103360, 4, 'Workflow/spec-agents/3fb1bf8e-02d8-4077-8e5a-716e6714944f/run/', 'default:40', 'Workflow/spec-agents', '3fb1bf8e-02d8-4077-8e5a-716e6714944f', 0, 'run', '{"id":"3fb1bf8e-02d8-4077-8e5a-716e6714944f"}', '{}', '433bc6dc53b6fd305edf829ca0a4a15b', '6ed75521f420fe74', true, false, 264199448937103360, NULL, NULL, '2026-12-31 01:14:17.216448', NULL);
INSERT INTO public.spec_agents_cluster_migrations VALUES
	(1, '2026-12-31 01:14:16.660174+00', 'create_tables'),
	(2, '2026-12-31 01:14:16.660174+00', 'entity_type_size'),
	(3, '2026-12-31 01:14:16.660174+00', 'pg_messages_rowid_index'),
	(4, '2026-12-31 01:14:16.660174+00', 'mssql_lookup_indexes'),
	(5, '2026-12-31 01:14:16.660174+00', 'retention_index'),
	(6, '2026-12-31 01:14:16.660174+00', 'address_index');
INSERT INTO public.spec_agents_cluster_replies VALUES
	(264199448094048256, 2, 0, 264199448035328000, '{"_tag":"Success","value":{"_tag":"Success","value":null}}', NULL, false),
	(264199448152768512, 3, 0, 264199447557177344, '{"_tag":"Success","value":{"_tag":"Suspended","cause":null}}', NULL, false),
	(264199448630919168, 4, 0, 264199448488312832, '{"_tag":"Success","value":{"_tag":"Suspended","cause":null}}', NULL, false);
INSERT INTO public.spec_agents_cluster_runner_migrations VALUES
	(1, '2026-12-31 01:14:16.652448+00', 'create_tables');
INSERT INTO public.spec_agents_contents VALUES
	('d63b228c0e7dba45468f17b869eeb1d0e98d6a933aedddd72abdb669d2577064', 'acme', 'lin');
INSERT INTO public.spec_agents_conversations OVERRIDING SYSTEM VALUE VALUES
	(1, 'acme', 'ada', 'ff67da9c-87c7-4b12-ba9e-37fd5f1b15a8', 'clerk', '{}', true, 1798679656701, 1798679656703, NULL),
	(2, 'acme', 'ada', 'b5b7204b-ac50-4225-acf4-5501a027211e', 'clerk', '{}', true, 1798679656734, 1798679656735, NULL),
	(3, 'acme', 'ada', 'a17438ed-36d9-4857-b8c3-2840981482ea', 'planner', '{}', true, 1798679656749, 1798679656749, NULL),
	(4, 'acme', 'ada', '815ee0bf-2ba0-4184-9377-e24507117c96', 'trusted', '{}', true, 1798679656815, 1798679656815, NULL),
	(5, 'acme', 'lin', 'ec209be9-0001-4341-a3ba-86b887b23846', 'clerk', '{}', true, 1798679656854, 1798679656855, NULL),
	(7, 'acme', 'ada', 'a345ced36e75053295a88bbb9f4060bc', 'workflow', '{}', false, 1798679656919, 1798679656921, NULL),
	(6, 'acme', 'ada', 'b6e1c4f58e2d61da898da77e3131df4b', 'workflow', '{}', false, 1798679656918, 1798679656923, NULL),
	(8, 'acme', 'ada', '2cf845e1e761d75591ca60ff49f0e231', 'workflow', '{}', false, 1798679657115, 1798679657118, NULL),
	(9, 'acme', 'ada', '4c9ffaa2b27faface623996b87e94f07', 'clerk', '{}', false, 1798679657125, 1798679657126, NULL),
	(10, 'acme', 'ada', 'e3c28bba-7cba-4072-aa56-c419268c9b18', 'trusted', '{}', true, 1798679657216, 1798679657216, NULL);
INSERT INTO public.spec_agents_events VALUES
	(1, 3, '[{"type":"run_started","runId":"a8747185-0379-4189-acff-ac9b00b1024a","conversationId":"ff67da9c-87c7-4b12-ba9e-37fd5f1b15a8","resumed":false,"id":1},{"type":"model_span","step":1,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679656713,"endedAt":1798679656715,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679656714,"finishReason":"tool-calls","id":2},{"type":"tool_call","callId":"call_0_0","tool":"charge","arguments":{"id":1,"cents":10},"id":3}]'),
	(1, 5, '[{"type":"approval_requested","callId":"call_0_0","approval":{"id":"9e45890f-34bb-4c9e-9483-ac640c021da4","tool":"charge","arguments":{"id":1,"cents":10},"summary":"Charge"},"id":4},{"type":"run_finished","run":{"runId":"a8747185-0379-4189-acff-ac9b00b1024a","conversationId":"ff67da9c-87c7-4b12-ba9e-37fd5f1b15a8","status":"awaiting_approval","text":"","approvals":[{"id":"9e45890f-34bb-4c9e-9483-ac640c021da4","tool":"charge","arguments":{"id":1,"cents":10},"summary":"Charge"}],"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}},"id":5}]'),
	(2, 3, '[{"type":"run_started","runId":"6effdfd7-1165-4c95-9cc7-970cea115e9f","conversationId":"b5b7204b-ac50-4225-acf4-5501a027211e","resumed":false,"id":1},{"type":"model_span","step":1,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679656738,"endedAt":1798679656738,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679656738,"finishReason":"tool-calls","id":2},{"type":"tool_call","callId":"call_1_0","tool":"credit","arguments":{"id":2,"cents":20},"id":3}]'),
	(2, 5, '[{"type":"approval_requested","callId":"call_1_0","approval":{"id":"da0cf21c-8934-448b-ae76-984124798c1f","tool":"credit","arguments":{"id":2,"cents":20},"summary":"Credit","preview":{"changes":[{"tool":"credit","summary":"Credit","arguments":{"id":2,"cents":20},"before":{"id":2,"cents":100},"after":{"id":2,"cents":80}}]}},"id":4},{"type":"run_finished","run":{"runId":"6effdfd7-1165-4c95-9cc7-970cea115e9f","conversationId":"b5b7204b-ac50-4225-acf4-5501a027211e","status":"awaiting_approval","text":"","approvals":[{"id":"da0cf21c-8934-448b-ae76-984124798c1f","tool":"credit","arguments":{"id":2,"cents":20},"summary":"Credit","preview":{"changes":[{"tool":"credit","summary":"Credit","arguments":{"id":2,"cents":20},"before":{"id":2,"cents":100},"after":{"id":2,"cents":80}}]}}],"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}},"id":5}]'),
	(3, 3, '[{"type":"run_started","runId":"6c9057d3-045d-4425-99d5-215473531d6e","conversationId":"a17438ed-36d9-4857-b8c3-2840981482ea","resumed":false,"id":1},{"type":"model_span","step":1,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679656753,"endedAt":1798679656753,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679656753,"finishReason":"tool-calls","id":2},{"type":"tool_call","callId":"call_2_0","tool":"adjust","arguments":{"id":3,"cents":1},"id":3}]'),
	(3, 4, '[{"type":"tool_result","callId":"call_2_0","tool":"adjust","result":{"id":3,"cents":101},"isFailure":false,"id":4}]'),
	(3, 7, '[{"type":"tool_span","callId":"call_2_0","tool":"adjust","startedAt":1798679656754,"endedAt":1798679656765,"id":5},{"type":"model_span","step":2,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679656766,"endedAt":1798679656766,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679656766,"finishReason":"tool-calls","id":6},{"type":"tool_call","callId":"call_3_0","tool":"adjust","arguments":{"id":3,"cents":2},"id":7}]'),
	(3, 8, '[{"type":"tool_result","callId":"call_3_0","tool":"adjust","result":{"id":3,"cents":103},"isFailure":false,"id":8}]'),
	(3, 11, '[{"type":"tool_span","callId":"call_3_0","tool":"adjust","startedAt":1798679656767,"endedAt":1798679656781,"id":9},{"type":"model_span","step":3,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679656781,"endedAt":1798679656782,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679656781,"finishReason":"tool-calls","id":10},{"type":"tool_call","callId":"call_4_0","tool":"apply_plan","arguments":{},"id":11}]'),
	(3, 13, '[{"type":"approval_requested","callId":"call_4_0","approval":{"id":"3cfa3e3f-6208-416c-934a-88cfa362a080","tool":"apply_plan","arguments":{},"summary":"Apply the plan","preview":{"changes":[{"tool":"adjust","summary":"Adjust","arguments":{"id":3,"cents":1},"before":{"id":3,"cents":100},"after":{"id":3,"cents":101}},{"tool":"adjust","summary":"Adjust","arguments":{"id":3,"cents":2},"before":{"id":3,"cents":101},"after":{"id":3,"cents":103}}]}},"id":12},{"type":"run_finished","run":{"runId":"6c9057d3-045d-4425-99d5-215473531d6e","conversationId":"a17438ed-36d9-4857-b8c3-2840981482ea","status":"awaiting_approval","text":"","approvals":[{"id":"3cfa3e3f-6208-416c-934a-88cfa362a080","tool":"apply_plan","arguments":{},"summary":"Apply the plan","preview":{"changes":[{"tool":"adjust","summary":"Adjust","arguments":{"id":3,"cents":1},"before":{"id":3,"cents":100},"after":{"id":3,"cents":101}},{"tool":"adjust","summary":"Adjust","arguments":{"id":3,"cents":2},"before":{"id":3,"cents":101},"after":{"id":3,"cents":103}}]}}],"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}},"id":13}]'),
	(4, 3, '[{"type":"run_started","runId":"b716042c-4d84-4411-9bcd-344c5d9e5c6e","conversationId":"815ee0bf-2ba0-4184-9377-e24507117c96","resumed":false,"id":1},{"type":"model_span","step":1,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679656820,"endedAt":1798679656820,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679656820,"finishReason":"tool-calls","id":2},{"type":"tool_call","callId":"call_5_0","tool":"charge","arguments":{"id":4,"cents":40},"id":3}]'),
	(4, 4, '[{"type":"tool_result","callId":"call_5_0","tool":"charge","result":{"id":4,"cents":140},"isFailure":false,"id":4}]'),
	(4, 7, '[{"type":"tool_span","callId":"call_5_0","tool":"charge","startedAt":1798679656822,"endedAt":1798679656827,"id":5},{"type":"text_delta","step":2,"delta":"Done.","id":6},{"type":"model_span","step":2,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679656827,"endedAt":1798679656827,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679656827,"finishReason":"stop","id":7}]'),
	(4, 8, '[{"type":"run_finished","run":{"runId":"b716042c-4d84-4411-9bcd-344c5d9e5c6e","conversationId":"815ee0bf-2ba0-4184-9377-e24507117c96","status":"completed","text":"Done.","approvals":[],"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}},"id":8}]'),
	(5, 3, '[{"type":"run_started","runId":"74b66068-7e5a-447e-9aea-b39c37c441f6","conversationId":"ec209be9-0001-4341-a3ba-86b887b23846","resumed":false,"id":1},{"type":"model_span","step":1,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679656861,"endedAt":1798679656864,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679656864,"finishReason":"tool-calls","id":2},{"type":"tool_call","callId":"call_7_0","tool":"memory_write","arguments":{"name":"seat","text":"Prefers the aisle."},"id":3}]'),
	(5, 4, '[{"type":"tool_result","callId":"call_7_0","tool":"memory_write","result":{"name":"seat","size":18},"isFailure":false,"id":4}]'),
	(5, 7, '[{"type":"tool_span","callId":"call_7_0","tool":"memory_write","startedAt":1798679656866,"endedAt":1798679656872,"id":5},{"type":"text_delta","step":2,"delta":"Done.","id":6},{"type":"model_span","step":2,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679656873,"endedAt":1798679656875,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679656875,"finishReason":"stop","id":7}]'),
	(5, 8, '[{"type":"run_finished","run":{"runId":"74b66068-7e5a-447e-9aea-b39c37c441f6","conversationId":"ec209be9-0001-4341-a3ba-86b887b23846","status":"completed","text":"Done.","approvals":[],"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}},"id":8}]'),
	(6, 3, '[{"type":"run_started","runId":"a345ced36e75053295a88bbb9f4060bc","conversationId":"a345ced36e75053295a88bbb9f4060bc","resumed":false,"id":1},{"type":"text_delta","step":1,"delta":"PLAYFUL RAIN","id":2},{"type":"model_span","step":1,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679656924,"endedAt":1798679656924,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679656924,"finishReason":"stop","id":3}]'),
	(6, 4, '[{"type":"run_finished","run":{"runId":"a345ced36e75053295a88bbb9f4060bc","conversationId":"a345ced36e75053295a88bbb9f4060bc","status":"completed","text":"PLAYFUL RAIN","approvals":[],"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}},"id":4}]'),
	(7, 3, '[{"type":"run_started","runId":"b6e1c4f58e2d61da898da77e3131df4b","conversationId":"b6e1c4f58e2d61da898da77e3131df4b","resumed":false,"id":1},{"type":"text_delta","step":1,"delta":"SOBER RAIN","id":2},{"type":"model_span","step":1,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679656933,"endedAt":1798679656934,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679656933,"finishReason":"stop","id":3}]'),
	(7, 4, '[{"type":"run_finished","run":{"runId":"b6e1c4f58e2d61da898da77e3131df4b","conversationId":"b6e1c4f58e2d61da898da77e3131df4b","status":"completed","text":"SOBER RAIN","approvals":[],"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}},"id":4}]'),
	(8, 3, '[{"type":"run_started","runId":"2cf845e1e761d75591ca60ff49f0e231","conversationId":"2cf845e1e761d75591ca60ff49f0e231","resumed":false,"id":1},{"type":"text_delta","step":1,"delta":"REMIND","id":2},{"type":"model_span","step":1,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679657120,"endedAt":1798679657120,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679657120,"finishReason":"stop","id":3}]'),
	(8, 4, '[{"type":"run_finished","run":{"runId":"2cf845e1e761d75591ca60ff49f0e231","conversationId":"2cf845e1e761d75591ca60ff49f0e231","status":"completed","text":"REMIND","approvals":[],"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}},"id":4}]'),
	(9, 3, '[{"type":"run_started","runId":"4c9ffaa2b27faface623996b87e94f07","conversationId":"4c9ffaa2b27faface623996b87e94f07","resumed":false,"id":1},{"type":"model_span","step":1,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679657134,"endedAt":1798679657134,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679657134,"finishReason":"tool-calls","id":2},{"type":"tool_call","callId":"call_12_0","tool":"charge","arguments":{"id":7,"cents":70},"id":3}]'),
	(9, 5, '[{"type":"approval_requested","callId":"call_12_0","approval":{"id":"ed4aded3-9f0d-4921-8c1c-c31d59e28e30","tool":"charge","arguments":{"id":7,"cents":70},"summary":"Charge"},"id":4},{"type":"run_finished","run":{"runId":"4c9ffaa2b27faface623996b87e94f07","conversationId":"4c9ffaa2b27faface623996b87e94f07","status":"awaiting_approval","text":"","approvals":[{"id":"ed4aded3-9f0d-4921-8c1c-c31d59e28e30","tool":"charge","arguments":{"id":7,"cents":70},"summary":"Charge"}],"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}},"id":5}]'),
	(10, 3, '[{"type":"run_started","runId":"81369734-60a4-44c7-8e72-82bed6824dab","conversationId":"e3c28bba-7cba-4072-aa56-c419268c9b18","resumed":false,"id":1},{"type":"model_span","step":1,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679657223,"endedAt":1798679657223,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679657223,"finishReason":"tool-calls","id":2},{"type":"tool_call","callId":"call_13_0","tool":"charge","arguments":{"id":8,"cents":80},"id":3}]'),
	(10, 4, '[{"type":"tool_result","callId":"call_13_0","tool":"charge","result":{"id":8,"cents":180},"isFailure":false,"id":4}]'),
	(10, 7, '[{"type":"tool_span","callId":"call_13_0","tool":"charge","startedAt":1798679657225,"endedAt":1798679657229,"id":5},{"type":"model_span","step":2,"purpose":"step","provider":"scripted","model":"scripted","startedAt":1798679657230,"endedAt":1798679657230,"usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"firstOutputAt":1798679657230,"finishReason":"tool-calls","id":6},{"type":"tool_call","callId":"call_14_0","tool":"refund","arguments":{"cents":8},"id":7}]');
INSERT INTO public.spec_agents_keys OVERRIDING SYSTEM VALUE VALUES
	(1, 'acme', 'ada', 'b17012d535308edda9e9d9c16221fe6820a33692be1064ffe5135ad6079485ff', 'd153bb278eecf629ba4364c5b00023f9d3908e3a8c78d16b57e8b8ac03428451', '{"runId":"b716042c-4d84-4411-9bcd-344c5d9e5c6e"}', 1798679662815, 1798766056815),
	(2, 'acme', 'ada', '2d7fbd21dcab265958aac9dff06467c433aa69b43cf4ea494509cae6aca270ea', '54d6053be690aea19e88b263013ec7ab51c7b2ca5c56bb453d5e005d94a658e6', '{"id":5,"cents":150}', 1798679662836, 1798766056836),
	(3, 'acme', 'ada', '6de857cc6ef10a677a2b5533c090ffb4d4af734ae8571bca6a0a5d7866d77094', 'fcc1ce71d580bf188c52315386752efb3d23447741d7510017d79e34b4c147a7', NULL, 1798679663233, 1798766057233);
INSERT INTO public.spec_agents_messages VALUES
	(1, 1, 'a8747185-0379-4189-acff-ac9b00b1024a', NULL, NULL, '{"message":{"role":"user","content":[{"type":"text","text":"[{\"name\":\"charge\",\"arguments\":{\"id\":1,\"cents\":10}}]"}]}}', 1798679656703),
	(1, 2, 'a8747185-0379-4189-acff-ac9b00b1024a', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"tool-call","id":"call_0_0","name":"charge","params":{"id":1,"cents":10}}]},"provider":"scripted"}', 1798679656716),
	(2, 1, '6effdfd7-1165-4c95-9cc7-970cea115e9f', NULL, NULL, '{"message":{"role":"user","content":[{"type":"text","text":"[{\"name\":\"credit\",\"arguments\":{\"id\":2,\"cents\":20}}]"}]}}', 1798679656735),
	(2, 2, '6effdfd7-1165-4c95-9cc7-970cea115e9f', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"tool-call","id":"call_1_0","name":"credit","params":{"id":2,"cents":20}}]},"provider":"scripted"}', 1798679656738),
	(3, 1, '6c9057d3-045d-4425-99d5-215473531d6e', NULL, NULL, '{"message":{"role":"user","content":[{"type":"text","text":"[{\"name\":\"adjust\",\"arguments\":{\"id\":3,\"cents\":1}},{\"name\":\"adjust\",\"arguments\":{\"id\":3,\"cents\":2}},{\"name\":\"apply_plan\"}]"}]}}', 1798679656749),
	(3, 2, '6c9057d3-045d-4425-99d5-215473531d6e', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"tool-call","id":"call_2_0","name":"adjust","params":{"id":3,"cents":1}}]},"provider":"scripted"}', 1798679656753),
	(3, 3, '6c9057d3-045d-4425-99d5-215473531d6e', 'call_2_0', NULL, '{"message":{"role":"tool","content":[{"type":"tool-result","id":"call_2_0","name":"adjust","isFailure":false,"result":{"id":3,"cents":101}}]},"note":"Planned as step 1. Nothing is applied until apply_plan has been approved."}', 1798679656764),
	(3, 4, '6c9057d3-045d-4425-99d5-215473531d6e', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"tool-call","id":"call_3_0","name":"adjust","params":{"id":3,"cents":2}}]},"provider":"scripted"}', 1798679656766),
	(3, 5, '6c9057d3-045d-4425-99d5-215473531d6e', 'call_3_0', NULL, '{"message":{"role":"tool","content":[{"type":"tool-result","id":"call_3_0","name":"adjust","isFailure":false,"result":{"id":3,"cents":103}}]},"note":"Planned as step 2. Nothing is applied until apply_plan has been approved."}', 1798679656780),
	(3, 6, '6c9057d3-045d-4425-99d5-215473531d6e', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"tool-call","id":"call_4_0","name":"apply_plan","params":{}}]},"provider":"scripted"}', 1798679656782),
	(4, 1, 'b716042c-4d84-4411-9bcd-344c5d9e5c6e', NULL, NULL, '{"message":{"role":"user","content":[{"type":"text","text":"[{\"name\":\"charge\",\"arguments\":{\"id\":4,\"cents\":40}}]"}]}}', 1798679656815),
	(4, 2, 'b716042c-4d84-4411-9bcd-344c5d9e5c6e', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"tool-call","id":"call_5_0","name":"charge","params":{"id":4,"cents":40}}]},"provider":"scripted"}', 1798679656820),
	(4, 3, 'b716042c-4d84-4411-9bcd-344c5d9e5c6e', 'call_5_0', NULL, '{"message":{"role":"tool","content":[{"type":"tool-result","id":"call_5_0","name":"charge","isFailure":false,"result":{"id":4,"cents":140}}]}}', 1798679656824),
	(4, 4, 'b716042c-4d84-4411-9bcd-344c5d9e5c6e', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"text","text":"Done."}]},"provider":"scripted"}', 1798679656827),
	(5, 1, '74b66068-7e5a-447e-9aea-b39c37c441f6', NULL, NULL, '{"message":{"role":"user","content":[{"type":"file","mediaType":"text/csv","fileName":"a.csv","data":"attachment:b66a7b06-92ca-4e68-83e4-e579000e2e84"},{"type":"text","text":"[{\"name\":\"memory_write\",\"arguments\":{\"name\":\"seat\",\"text\":\"Prefers the aisle.\"}}]"}]}}', 1798679656855),
	(5, 2, '74b66068-7e5a-447e-9aea-b39c37c441f6', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"tool-call","id":"call_7_0","name":"memory_write","params":{"name":"seat","text":"Prefers the aisle."}}]},"provider":"scripted"}', 1798679656864),
	(5, 3, '74b66068-7e5a-447e-9aea-b39c37c441f6', 'call_7_0', NULL, '{"message":{"role":"tool","content":[{"type":"tool-result","id":"call_7_0","name":"memory_write","isFailure":false,"result":{"name":"seat","size":18}}]}}', 1798679656871),
	(5, 4, '74b66068-7e5a-447e-9aea-b39c37c441f6', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"text","text":"Done."}]},"provider":"scripted"}', 1798679656875),
	(7, 1, 'a345ced36e75053295a88bbb9f4060bc', NULL, NULL, '{"message":{"role":"user","content":[{"type":"text","text":"playful rain"}]}}', 1798679656921),
	(7, 2, 'a345ced36e75053295a88bbb9f4060bc', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"text","text":"PLAYFUL RAIN"}]},"provider":"scripted"}', 1798679656925),
	(6, 1, 'b6e1c4f58e2d61da898da77e3131df4b', NULL, NULL, '{"message":{"role":"user","content":[{"type":"text","text":"sober rain"}]}}', 1798679656923),
	(6, 2, 'b6e1c4f58e2d61da898da77e3131df4b', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"text","text":"SOBER RAIN"}]},"provider":"scripted"}', 1798679656934),
	(8, 1, '2cf845e1e761d75591ca60ff49f0e231', NULL, NULL, '{"message":{"role":"user","content":[{"type":"text","text":"remind"}]}}', 1798679657118),
	(8, 2, '2cf845e1e761d75591ca60ff49f0e231', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"text","text":"REMIND"}]},"provider":"scripted"}', 1798679657120),
	(9, 1, '4c9ffaa2b27faface623996b87e94f07', NULL, NULL, '{"message":{"role":"user","content":[{"type":"text","text":"[{\"name\":\"charge\",\"arguments\":{\"id\":7,\"cents\":70}}]"}]}}', 1798679657126),
	(9, 2, '4c9ffaa2b27faface623996b87e94f07', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"tool-call","id":"call_12_0","name":"charge","params":{"id":7,"cents":70}}]},"provider":"scripted"}', 1798679657134),
	(10, 1, '81369734-60a4-44c7-8e72-82bed6824dab', NULL, NULL, '{"message":{"role":"user","content":[{"type":"text","text":"[{\"name\":\"charge\",\"arguments\":{\"id\":8,\"cents\":80}},{\"name\":\"refund\",\"arguments\":{\"cents\":8}}]"}]}}', 1798679657216),
	(10, 2, '81369734-60a4-44c7-8e72-82bed6824dab', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"tool-call","id":"call_13_0","name":"charge","params":{"id":8,"cents":80}}]},"provider":"scripted"}', 1798679657223),
	(10, 3, '81369734-60a4-44c7-8e72-82bed6824dab', 'call_13_0', NULL, '{"message":{"role":"tool","content":[{"type":"tool-result","id":"call_13_0","name":"charge","isFailure":false,"result":{"id":8,"cents":180}}]}}', 1798679657227),
	(10, 4, '81369734-60a4-44c7-8e72-82bed6824dab', NULL, NULL, '{"message":{"role":"assistant","content":[{"type":"tool-call","id":"call_14_0","name":"refund","params":{"cents":8}}]},"provider":"scripted"}', 1798679657230);
INSERT INTO public.spec_agents_migrations VALUES
	(1, 'conversations, runs, approvals and keys', true, '2026-12-31 01:14:16.596698+00');
INSERT INTO public.spec_agents_notes OVERRIDING SYSTEM VALUE VALUES
	(1, 'acme', 'lin', 'clerk', 'seat', 'Prefers the aisle.', 18, 'Prefers the aisle.', 1798679656868);
INSERT INTO public.spec_agents_runs OVERRIDING SYSTEM VALUE VALUES
	(1, 1, 'acme', 'ada', 'a8747185-0379-4189-acff-ac9b00b1024a', 'clerk', NULL, 1, 'awaiting_approval', 1, 1798679662731, false, '{"text":"","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656703),
	(8, 8, 'acme', 'ada', '2cf845e1e761d75591ca60ff49f0e231', 'workflow', '{"kind":"workflow","id":"9731c74b-d90f-48fa-b7bb-4e31c3cb3bf2"}', 1, 'completed', 1, 1798679663122, true, '{"text":"REMIND","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679657118),
	(2, 2, 'acme', 'ada', '6effdfd7-1165-4c95-9cc7-970cea115e9f', 'clerk', NULL, 1, 'awaiting_approval', 1, 1798679662747, false, '{"text":"","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656735),
	(9, 9, 'acme', 'ada', '4c9ffaa2b27faface623996b87e94f07', 'clerk', '{"kind":"workflow","id":"9731c74b-d90f-48fa-b7bb-4e31c3cb3bf2"}', 1, 'awaiting_approval', 1, 1798679663137, true, '{"text":"","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679657126),
	(3, 3, 'acme', 'ada', '6c9057d3-045d-4425-99d5-215473531d6e', 'planner', NULL, 1, 'awaiting_approval', 1, 1798679662803, false, '{"text":"","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656749),
	(10, 10, 'acme', 'ada', '81369734-60a4-44c7-8e72-82bed6824dab', 'trusted', NULL, 1, 'running', 1, 1798679663230, false, '{"text":"","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679657216),
	(4, 4, 'acme', 'ada', 'b716042c-4d84-4411-9bcd-344c5d9e5c6e', 'trusted', NULL, 1, 'completed', 1, 1798679662829, false, '{"text":"Done.","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656815),
	(5, 5, 'acme', 'lin', '74b66068-7e5a-447e-9aea-b39c37c441f6', 'clerk', NULL, 1, 'completed', 1, 1798679662877, false, '{"text":"Done.","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656855),
	(6, 7, 'acme', 'ada', 'a345ced36e75053295a88bbb9f4060bc', 'workflow', '{"kind":"workflow","id":"8e6ea954-6680-4265-9113-45dc9a4fdf20"}', 1, 'completed', 1, 1798679662928, true, '{"text":"PLAYFUL RAIN","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656921),
	(7, 6, 'acme', 'ada', 'b6e1c4f58e2d61da898da77e3131df4b', 'workflow', '{"kind":"workflow","id":"8e6ea954-6680-4265-9113-45dc9a4fdf20"}', 1, 'completed', 1, 1798679662936, true, '{"text":"SOBER RAIN","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656923);
INSERT INTO public.spec_agents_spend OVERRIDING SYSTEM VALUE VALUES
	(1, 'acme', 'ada', '4cafae8b-a408-4edc-9a6a-000000000001', 'a8747185-0379-4189-acff-ac9b00b1024a', 'clerk', 1, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679656714),
	(2, 'acme', 'ada', 'd64089d6-09b0-49e9-9cc5-000000000001', '6effdfd7-1165-4c95-9cc7-970cea115e9f', 'clerk', 1, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679656738),
	(3, 'acme', 'ada', '6aa30b8b-3406-478c-8793-000000000001', '6c9057d3-045d-4425-99d5-215473531d6e', 'planner', 1, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679656753),
	(4, 'acme', 'ada', '6aa30b8b-3406-478c-8793-000000000003', '6c9057d3-045d-4425-99d5-215473531d6e', 'planner', 2, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679656766),
	(5, 'acme', 'ada', '6aa30b8b-3406-478c-8793-000000000005', '6c9057d3-045d-4425-99d5-215473531d6e', 'planner', 3, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679656781),
	(6, 'acme', 'ada', 'f9f73175-544b-4ca6-b1d7-000000000001', 'b716042c-4d84-4411-9bcd-344c5d9e5c6e', 'trusted', 1, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679656820),
	(7, 'acme', 'ada', 'f9f73175-544b-4ca6-b1d7-000000000003', 'b716042c-4d84-4411-9bcd-344c5d9e5c6e', 'trusted', 2, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679656827),
	(8, 'acme', 'lin', '826578e4-6630-4de4-82d4-000000000001', '74b66068-7e5a-447e-9aea-b39c37c441f6', 'clerk', 1, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679656864),
	(9, 'acme', 'lin', '826578e4-6630-4de4-82d4-000000000003', '74b66068-7e5a-447e-9aea-b39c37c441f6', 'clerk', 2, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679656874),
	(10, 'acme', 'ada', 'ac4f61c9-b771-44ad-bd6d-000000000001', 'a345ced36e75053295a88bbb9f4060bc', 'workflow', 1, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679656924),
	(11, 'acme', 'ada', 'a1156644-6d25-4c9f-8612-000000000001', 'b6e1c4f58e2d61da898da77e3131df4b', 'workflow', 1, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679656933),
	(12, 'acme', 'ada', '66378084-2df0-4e03-ac3e-000000000001', '2cf845e1e761d75591ca60ff49f0e231', 'workflow', 1, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679657120),
	(13, 'acme', 'ada', '47cb1db5-2822-47e2-aa94-000000000001', '4c9ffaa2b27faface623996b87e94f07', 'clerk', 1, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679657134),
	(14, 'acme', 'ada', '077cce68-eaef-4401-a545-000000000001', '81369734-60a4-44c7-8e72-82bed6824dab', 'trusted', 1, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679657223),
	(15, 'acme', 'ada', '077cce68-eaef-4401-a545-000000000003', '81369734-60a4-44c7-8e72-82bed6824dab', 'trusted', 2, 'scripted', 'scripted', 'reported', 0, 0, 0, 0, 0, NULL, 1798679657230);
INSERT INTO public.spec_agents_started_calls VALUES
	(5, 'call_7_0', 1798679656867),
	(10, 'call_14_0', 1798679657233);
INSERT INTO public.spec_agents_steps VALUES
	(1, 1, 'scripted', 'scripted', '{"finishReason":"tool-calls","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656716),
	(2, 1, 'scripted', 'scripted', '{"finishReason":"tool-calls","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656738),
	(3, 1, 'scripted', 'scripted', '{"finishReason":"tool-calls","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656753),
	(3, 2, 'scripted', 'scripted', '{"finishReason":"tool-calls","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656766),
	(3, 3, 'scripted', 'scripted', '{"finishReason":"tool-calls","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656782),
	(4, 1, 'scripted', 'scripted', '{"finishReason":"tool-calls","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656820),
	(4, 2, 'scripted', 'scripted', '{"finishReason":"stop","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656827),
	(5, 1, 'scripted', 'scripted', '{"finishReason":"tool-calls","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656864),
	(5, 2, 'scripted', 'scripted', '{"finishReason":"stop","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656875),
	(6, 1, 'scripted', 'scripted', '{"finishReason":"stop","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656925),
	(7, 1, 'scripted', 'scripted', '{"finishReason":"stop","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679656934),
	(8, 1, 'scripted', 'scripted', '{"finishReason":"stop","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679657120),
	(9, 1, 'scripted', 'scripted', '{"finishReason":"tool-calls","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679657134),
	(10, 1, 'scripted', 'scripted', '{"finishReason":"tool-calls","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679657223),
	(10, 2, 'scripted', 'scripted', '{"finishReason":"tool-calls","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0}}', 1798679657230);
INSERT INTO public.spec_agents_workflow_executions OVERRIDING SYSTEM VALUE VALUES
	(2, '9731c74b-d90f-48fa-b7bb-4e31c3cb3bf2', 'acme', 'ada', 'waiting', 1, 0, 9, false, NULL, NULL, '{"workflow":"collect","args":{},"createdAt":1798679657107}', '{}'),
	(3, '3fb1bf8e-02d8-4077-8e5a-716e6714944f', 'acme', 'ada', 'running', 1, 0, 5, false, NULL, NULL, '{"workflow":"ship","args":{},"createdAt":1798679657213}', '{}'),
	(1, '8e6ea954-6680-4265-9113-45dc9a4fdf20', 'acme', 'ada', 'waiting', 2, 0, 24, false, '302abe180fffe98ac4cbd4af2bab2c2c3848ec175efa85cd744f173bd13a3498', NULL, '{"workflow":"letter","args":{"topic":"rain"},"createdAt":1798679656880}', '{}');
INSERT INTO public.spec_agents_workflow_steps OVERRIDING SYSTEM VALUE VALUES
	(1, 1, 'e28c8d1888e2bb4d699cd08e-1', 'completed', NULL, NULL, NULL, '{"id":"e28c8d1888e2bb4d699cd08e-1","kind":"step","name":"notify","within":[""],"status":"completed","startedAt":1798679656907,"value":null,"endedAt":1798679656911}'),
	(3, 1, 'e28c8d1888e2bb4d699cd08e-2', 'completed', NULL, NULL, NULL, '{"id":"e28c8d1888e2bb4d699cd08e-2","kind":"step","name":"notify","within":[""],"status":"completed","startedAt":1798679656912,"value":null,"endedAt":1798679656913}'),
	(7, 1, '40f814389945b8a28d296b9e-1', 'completed', 'a345ced36e75053295a88bbb9f4060bc', NULL, NULL, '{"id":"40f814389945b8a28d296b9e-1","kind":"agent","name":"workflow","parentId":"293562cc980b7a222cb9ffab-1","within":[""],"status":"completed","startedAt":1798679656916,"runId":"a345ced36e75053295a88bbb9f4060bc","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"value":"PLAYFUL RAIN","endedAt":1798679656932}'),
	(25, 3, 'f7769faae2fb506f2fba062f-1', 'completed', NULL, NULL, NULL, '{"id":"f7769faae2fb506f2fba062f-1","kind":"step","name":"pack","within":[""],"status":"completed","startedAt":1798679657222,"value":null,"endedAt":1798679657225}'),
	(6, 1, '6736ae14cbe1cccc6046e101-1', 'completed', 'b6e1c4f58e2d61da898da77e3131df4b', NULL, NULL, '{"id":"6736ae14cbe1cccc6046e101-1","kind":"agent","name":"workflow","parentId":"293562cc980b7a222cb9ffab-1","within":[""],"status":"completed","startedAt":1798679656915,"runId":"b6e1c4f58e2d61da898da77e3131df4b","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"value":"SOBER RAIN","endedAt":1798679656938}'),
	(5, 1, '293562cc980b7a222cb9ffab-1', 'completed', NULL, NULL, NULL, '{"id":"293562cc980b7a222cb9ffab-1","kind":"phase","name":"Draft","within":[""],"status":"completed","startedAt":1798679656914,"endedAt":1798679656938}'),
	(13, 1, '7d91357b3b2c989c5d1f797a-1', 'completed', NULL, NULL, NULL, '{"id":"7d91357b3b2c989c5d1f797a-1","kind":"human","name":"To whom?","within":[""],"status":"completed","startedAt":1798679656940,"schema":{"type":"object","properties":{"answer":{"type":"string"}},"required":["answer"],"additionalProperties":false},"value":"Lin","endedAt":1798679656998}'),
	(15, 1, 'fc1ad97086db796602110b30-1', 'completed', NULL, NULL, NULL, '{"id":"fc1ad97086db796602110b30-1","kind":"step","name":"sign","parentId":"e65a41e4df87f202185bab68-1","within":["","e65a41e4df87f202185bab68-1"],"status":"completed","startedAt":1798679657021,"value":"signed","endedAt":1798679657022}'),
	(14, 1, 'e65a41e4df87f202185bab68-1', 'completed', NULL, NULL, NULL, '{"id":"e65a41e4df87f202185bab68-1","kind":"subworkflow","name":"sign","within":[""],"status":"completed","startedAt":1798679657020,"endedAt":1798679657023}'),
	(18, 1, 'e64f9c1e4a8a5730f6a6efdf-1', 'waiting', NULL, NULL, NULL, '{"id":"e64f9c1e4a8a5730f6a6efdf-1","kind":"human","name":"Which draft?","within":[""],"status":"waiting","startedAt":1798679657023,"schema":{"type":"object","properties":{"answer":{"type":"string","enum":["SOBER RAIN","PLAYFUL RAIN"]}},"required":["answer"],"additionalProperties":false}}'),
	(27, 3, 'fa375009197db777eda809e8-1', 'running', NULL, NULL, NULL, '{"id":"fa375009197db777eda809e8-1","kind":"step","name":"ship","within":[""],"status":"running","startedAt":1798679657226}'),
	(19, 2, '230b1b8fa42d627c331afcff-1', 'completed', '2cf845e1e761d75591ca60ff49f0e231', NULL, NULL, '{"id":"230b1b8fa42d627c331afcff-1","kind":"agent","name":"workflow","within":[""],"status":"completed","startedAt":1798679657114,"runId":"2cf845e1e761d75591ca60ff49f0e231","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"value":"REMIND","endedAt":1798679657123}'),
	(22, 2, '4247b704a8b4f4888bef6937-1', 'waiting', '4c9ffaa2b27faface623996b87e94f07', 'ed4aded3-9f0d-4921-8c1c-c31d59e28e30', 1799284457137, '{"id":"4247b704a8b4f4888bef6937-1","kind":"agent","name":"clerk","within":[""],"status":"waiting","startedAt":1798679657123,"runId":"4c9ffaa2b27faface623996b87e94f07","usage":{"inputTokens":0,"cacheReadTokens":0,"cacheWriteTokens":0,"outputTokens":0},"approvalId":"ed4aded3-9f0d-4921-8c1c-c31d59e28e30"}');
SELECT pg_catalog.setval('public.sent_id_seq', 7, true);
SELECT pg_catalog.setval('public.spec_agents_approvals_key_seq', 5, true);
SELECT pg_catalog.setval('public.spec_agents_attachments_key_seq', 1, true);
SELECT pg_catalog.setval('public.spec_agents_audit_key_seq', 11, true);
SELECT pg_catalog.setval('public.spec_agents_cluster_messages_rowid_seq', 4, true);
SELECT pg_catalog.setval('public.spec_agents_cluster_replies_rowid_seq', 4, true);
SELECT pg_catalog.setval('public.spec_agents_cluster_runners_machine_id_seq', 1, false);
SELECT pg_catalog.setval('public.spec_agents_conversations_key_seq', 10, true);
SELECT pg_catalog.setval('public.spec_agents_keys_key_seq', 3, true);
SELECT pg_catalog.setval('public.spec_agents_notes_key_seq', 1, true);
SELECT pg_catalog.setval('public.spec_agents_runs_key_seq', 10, true);
SELECT pg_catalog.setval('public.spec_agents_spend_key_seq', 15, true);
SELECT pg_catalog.setval('public.spec_agents_workflow_executions_key_seq', 3, true);
SELECT pg_catalog.setval('public.spec_agents_workflow_steps_key_seq', 27, true);
ALTER TABLE ONLY public.invoices
    ADD CONSTRAINT invoices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.refunds
    ADD CONSTRAINT refunds_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.sent
    ADD CONSTRAINT sent_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.spec_agents_approvals
    ADD CONSTRAINT spec_agents_approvals_id_tenant_id_key UNIQUE (id, tenant_id);
ALTER TABLE ONLY public.spec_agents_approvals
    ADD CONSTRAINT spec_agents_approvals_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.spec_agents_attachment_uses
    ADD CONSTRAINT spec_agents_attachment_uses_pkey PRIMARY KEY (conversation_key, attachment_key);
ALTER TABLE ONLY public.spec_agents_attachments
    ADD CONSTRAINT spec_agents_attachments_id_tenant_id_owner_id_key UNIQUE (id, tenant_id, owner_id);
ALTER TABLE ONLY public.spec_agents_attachments
    ADD CONSTRAINT spec_agents_attachments_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.spec_agents_audit
    ADD CONSTRAINT spec_agents_audit_id_key UNIQUE (id);
ALTER TABLE ONLY public.spec_agents_audit
    ADD CONSTRAINT spec_agents_audit_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.spec_agents_blobs
    ADD CONSTRAINT spec_agents_blobs_pkey PRIMARY KEY (id, part);
ALTER TABLE ONLY public.spec_agents_budgets
    ADD CONSTRAINT spec_agents_budgets_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.spec_agents_cluster_locks
    ADD CONSTRAINT spec_agents_cluster_locks_pkey PRIMARY KEY (shard_id);
ALTER TABLE ONLY public.spec_agents_cluster_messages
    ADD CONSTRAINT spec_agents_cluster_messages_message_id_key UNIQUE (message_id);
ALTER TABLE ONLY public.spec_agents_cluster_messages
    ADD CONSTRAINT spec_agents_cluster_messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.spec_agents_cluster_migrations
    ADD CONSTRAINT spec_agents_cluster_migrations_pkey PRIMARY KEY (migration_id);
ALTER TABLE ONLY public.spec_agents_cluster_replies
    ADD CONSTRAINT spec_agents_cluster_replies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.spec_agents_cluster_replies
    ADD CONSTRAINT spec_agents_cluster_replies_request_id_kind_key UNIQUE (request_id, kind);
ALTER TABLE ONLY public.spec_agents_cluster_replies
    ADD CONSTRAINT spec_agents_cluster_replies_request_id_sequence_key UNIQUE (request_id, sequence);
ALTER TABLE ONLY public.spec_agents_cluster_runner_migrations
    ADD CONSTRAINT spec_agents_cluster_runner_migrations_pkey PRIMARY KEY (migration_id);
ALTER TABLE ONLY public.spec_agents_cluster_runners
    ADD CONSTRAINT spec_agents_cluster_runners_address_key UNIQUE (address);
ALTER TABLE ONLY public.spec_agents_cluster_runners
    ADD CONSTRAINT spec_agents_cluster_runners_pkey PRIMARY KEY (machine_id);
ALTER TABLE ONLY public.spec_agents_contents
    ADD CONSTRAINT spec_agents_contents_pkey PRIMARY KEY (blob_id);
ALTER TABLE ONLY public.spec_agents_conversations
    ADD CONSTRAINT spec_agents_conversations_id_tenant_id_owner_id_key UNIQUE (id, tenant_id, owner_id);
ALTER TABLE ONLY public.spec_agents_conversations
    ADD CONSTRAINT spec_agents_conversations_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.spec_agents_events
    ADD CONSTRAINT spec_agents_events_pkey PRIMARY KEY (run_key, last_id);
ALTER TABLE ONLY public.spec_agents_keys
    ADD CONSTRAINT spec_agents_keys_id_tenant_id_owner_id_key UNIQUE (id, tenant_id, owner_id);
ALTER TABLE ONLY public.spec_agents_keys
    ADD CONSTRAINT spec_agents_keys_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.spec_agents_messages
    ADD CONSTRAINT spec_agents_messages_pkey PRIMARY KEY (conversation_key, seq);
ALTER TABLE ONLY public.spec_agents_migrations
    ADD CONSTRAINT spec_agents_migrations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.spec_agents_notes
    ADD CONSTRAINT spec_agents_notes_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.spec_agents_notes
    ADD CONSTRAINT spec_agents_notes_tenant_id_owner_id_agent_name_key UNIQUE (tenant_id, owner_id, agent, name);
ALTER TABLE ONLY public.spec_agents_runs
    ADD CONSTRAINT spec_agents_runs_id_tenant_id_owner_id_key UNIQUE (id, tenant_id, owner_id);
ALTER TABLE ONLY public.spec_agents_runs
    ADD CONSTRAINT spec_agents_runs_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.spec_agents_spend
    ADD CONSTRAINT spec_agents_spend_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.spec_agents_started_calls
    ADD CONSTRAINT spec_agents_started_calls_pkey PRIMARY KEY (conversation_key, call_id);
ALTER TABLE ONLY public.spec_agents_steps
    ADD CONSTRAINT spec_agents_steps_pkey PRIMARY KEY (run_key, index);
ALTER TABLE ONLY public.spec_agents_workflow_executions
    ADD CONSTRAINT spec_agents_workflow_executions_id_key UNIQUE (id);
ALTER TABLE ONLY public.spec_agents_workflow_executions
    ADD CONSTRAINT spec_agents_workflow_executions_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.spec_agents_workflow_executions
    ADD CONSTRAINT spec_agents_workflow_executions_request_key_key UNIQUE (request_key);
ALTER TABLE ONLY public.spec_agents_workflow_steps
    ADD CONSTRAINT spec_agents_workflow_steps_execution_key_id_key UNIQUE (execution_key, id);
ALTER TABLE ONLY public.spec_agents_workflow_steps
    ADD CONSTRAINT spec_agents_workflow_steps_pkey PRIMARY KEY (key);
CREATE UNIQUE INDEX spec_agents_approvals_current ON public.spec_agents_approvals USING btree (call_id, tenant_id, owner_id) WHERE is_current;
CREATE INDEX spec_agents_approvals_expiry ON public.spec_agents_approvals USING btree (expires_at) WHERE (run_key IS NULL);
CREATE INDEX spec_agents_approvals_for_approver ON public.spec_agents_approvals USING btree (tenant_id, tool, expires_at) WHERE ((status = 'pending'::text) AND (decider <> 'owner'::text));
CREATE INDEX spec_agents_approvals_for_owner ON public.spec_agents_approvals USING btree (tenant_id, owner_id, expires_at) WHERE ((status = 'pending'::text) AND (decider = 'owner'::text));
CREATE INDEX spec_agents_approvals_run ON public.spec_agents_approvals USING btree (run_key, id);
CREATE INDEX spec_agents_approvals_unheeded ON public.spec_agents_approvals USING btree (unheeded_since) WHERE (unheeded_since IS NOT NULL);
CREATE INDEX spec_agents_approvals_usable ON public.spec_agents_approvals USING btree (tenant_id, owner_id, tool) WHERE ((run_key IS NULL) AND (status = 'approved'::text));
CREATE INDEX spec_agents_attachment_uses_attachment ON public.spec_agents_attachment_uses USING btree (attachment_key);
CREATE INDEX spec_agents_attachments_blob ON public.spec_agents_attachments USING btree (blob_id);
CREATE INDEX spec_agents_attachments_owner ON public.spec_agents_attachments USING btree (tenant_id, owner_id, key);
CREATE INDEX spec_agents_audit_name ON public.spec_agents_audit USING btree (tenant_id, name, created_at, key);
CREATE INDEX spec_agents_audit_outcome ON public.spec_agents_audit USING btree (tenant_id, outcome, created_at, key);
CREATE INDEX spec_agents_audit_owner ON public.spec_agents_audit USING btree (tenant_id, owner_id, created_at, key);
CREATE INDEX spec_agents_audit_recent ON public.spec_agents_audit USING btree (tenant_id, created_at, key);
CREATE INDEX spec_agents_audit_run ON public.spec_agents_audit USING btree (tenant_id, run_id, created_at, key) WHERE (run_id IS NOT NULL);
CREATE INDEX spec_agents_audit_transport ON public.spec_agents_audit USING btree (tenant_id, transport, created_at, key);
CREATE INDEX spec_agents_cluster_messages_address_idx ON public.spec_agents_cluster_messages USING btree (entity_type, entity_id, tag);
CREATE INDEX spec_agents_cluster_messages_request_id_idx ON public.spec_agents_cluster_messages USING btree (request_id);
CREATE INDEX spec_agents_cluster_messages_retention_idx ON public.spec_agents_cluster_messages USING btree (entity_type, processed, last_reply_id);
CREATE INDEX spec_agents_cluster_messages_rowid_idx ON public.spec_agents_cluster_messages USING btree (rowid);
CREATE INDEX spec_agents_cluster_messages_shard_idx ON public.spec_agents_cluster_messages USING btree (shard_id, processed, last_read, deliver_at);
CREATE INDEX spec_agents_cluster_replies_request_lookup_idx ON public.spec_agents_cluster_replies USING btree (request_id, kind, acked);
CREATE INDEX spec_agents_contents_owner ON public.spec_agents_contents USING btree (tenant_id, owner_id, blob_id);
CREATE INDEX spec_agents_conversations_listed ON public.spec_agents_conversations USING btree (tenant_id, owner_id) WHERE is_listed;
CREATE INDEX spec_agents_conversations_parent ON public.spec_agents_conversations USING btree (parent_key) WHERE (parent_key IS NOT NULL);
CREATE INDEX spec_agents_conversations_recent ON public.spec_agents_conversations USING btree (tenant_id, owner_id, updated_at DESC, id);
CREATE INDEX spec_agents_keys_expiry ON public.spec_agents_keys USING btree (expires_at);
CREATE UNIQUE INDEX spec_agents_messages_result ON public.spec_agents_messages USING btree (conversation_key, call_id) WHERE (call_id IS NOT NULL);
CREATE INDEX spec_agents_messages_summary ON public.spec_agents_messages USING btree (conversation_key, seq) WHERE (needed_from IS NOT NULL);
CREATE INDEX spec_agents_runs_conversation ON public.spec_agents_runs USING btree (conversation_key);
CREATE INDEX spec_agents_runs_live ON public.spec_agents_runs USING btree (key) WHERE ((status = 'running'::text) AND (NOT is_attended));
CREATE INDEX spec_agents_runs_open ON public.spec_agents_runs USING btree (conversation_key) WHERE (status = ANY (ARRAY['running'::text, 'awaiting_approval'::text, 'step_limit'::text]));
CREATE INDEX spec_agents_spend_owner ON public.spec_agents_spend USING btree (tenant_id, owner_id, created_at);
CREATE INDEX spec_agents_spend_reserved ON public.spec_agents_spend USING btree (key) WHERE (status = 'reserved'::text);
CREATE INDEX spec_agents_spend_run ON public.spec_agents_spend USING btree (run_id);
CREATE INDEX spec_agents_spend_tenant ON public.spec_agents_spend USING btree (tenant_id, created_at);
CREATE INDEX spec_agents_workflow_executions_due ON public.spec_agents_workflow_executions USING btree (key) WHERE is_due;
CREATE INDEX spec_agents_workflow_executions_owner ON public.spec_agents_workflow_executions USING btree (tenant_id, owner_id, key);
CREATE INDEX spec_agents_workflow_executions_running ON public.spec_agents_workflow_executions USING btree (tenant_id, owner_id) WHERE (status = 'running'::text);
CREATE INDEX spec_agents_workflow_steps_approval ON public.spec_agents_workflow_steps USING btree (approval_id) WHERE (approval_id IS NOT NULL);
CREATE INDEX spec_agents_workflow_steps_wake ON public.spec_agents_workflow_steps USING btree (wake_at) WHERE (wake_at IS NOT NULL);
CREATE TRIGGER spec_agents_workflow_wake AFTER DELETE OR UPDATE OF status ON public.spec_agents_approvals FOR EACH ROW WHEN (((old.status = 'pending'::text) AND (old.run_key IS NOT NULL))) EXECUTE FUNCTION public.spec_agents_workflow_wake();
ALTER TABLE ONLY public.spec_agents_approvals
    ADD CONSTRAINT spec_agents_approvals_run_key_fkey FOREIGN KEY (run_key) REFERENCES public.spec_agents_runs(key) ON DELETE CASCADE;
ALTER TABLE ONLY public.spec_agents_attachment_uses
    ADD CONSTRAINT spec_agents_attachment_uses_attachment_key_fkey FOREIGN KEY (attachment_key) REFERENCES public.spec_agents_attachments(key) ON DELETE CASCADE;
ALTER TABLE ONLY public.spec_agents_attachment_uses
    ADD CONSTRAINT spec_agents_attachment_uses_conversation_key_fkey FOREIGN KEY (conversation_key) REFERENCES public.spec_agents_conversations(key) ON DELETE CASCADE;
ALTER TABLE ONLY public.spec_agents_attachments
    ADD CONSTRAINT spec_agents_attachments_blob_id_fkey FOREIGN KEY (blob_id) REFERENCES public.spec_agents_contents(blob_id);
ALTER TABLE ONLY public.spec_agents_blobs
    ADD CONSTRAINT spec_agents_blobs_id_fkey FOREIGN KEY (id) REFERENCES public.spec_agents_contents(blob_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.spec_agents_conversations
    ADD CONSTRAINT spec_agents_conversations_parent_key_fkey FOREIGN KEY (parent_key) REFERENCES public.spec_agents_runs(key) ON DELETE CASCADE;
ALTER TABLE ONLY public.spec_agents_events
    ADD CONSTRAINT spec_agents_events_run_key_fkey FOREIGN KEY (run_key) REFERENCES public.spec_agents_runs(key) ON DELETE CASCADE;
ALTER TABLE ONLY public.spec_agents_messages
    ADD CONSTRAINT spec_agents_messages_conversation_key_fkey FOREIGN KEY (conversation_key) REFERENCES public.spec_agents_conversations(key) ON DELETE CASCADE;
ALTER TABLE ONLY public.spec_agents_runs
    ADD CONSTRAINT spec_agents_runs_conversation_key_fkey FOREIGN KEY (conversation_key) REFERENCES public.spec_agents_conversations(key) ON DELETE CASCADE;
ALTER TABLE ONLY public.spec_agents_started_calls
    ADD CONSTRAINT spec_agents_started_calls_conversation_key_fkey FOREIGN KEY (conversation_key) REFERENCES public.spec_agents_conversations(key) ON DELETE CASCADE;
ALTER TABLE ONLY public.spec_agents_steps
    ADD CONSTRAINT spec_agents_steps_run_key_fkey FOREIGN KEY (run_key) REFERENCES public.spec_agents_runs(key) ON DELETE CASCADE;
ALTER TABLE ONLY public.spec_agents_workflow_steps
    ADD CONSTRAINT spec_agents_workflow_steps_execution_key_fkey FOREIGN KEY (execution_key) REFERENCES public.spec_agents_workflow_executions(key) ON DELETE CASCADE;
