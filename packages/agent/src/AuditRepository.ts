export interface AuditRepository {}
