// Recovers the administrator's value of a setting.
#pragma once

namespace pgc::pg {

// Until the library loads, any user can overwrite a setting's placeholder. PostgreSQL rejects that value when
// the setting is defined, but if it came from the connection options or from a parallel leader, the
// administrator's value has been lost by then. This applies the values in the configuration files and in
// pg_db_role_setting again, each with its own priority. May raise a PostgreSQL error.
void apply_configured_value(const char* name);

}  // namespace pgc::pg
