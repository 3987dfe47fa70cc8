// Reads a value of type bit or bit varying as one feature for each bit.
#pragma once

#include "pg/server.h"
#include "table/feature_table.h"

namespace pgc::pg {

// For a column of kind array.
void set_bit_format(Column& column);

// Fills `column` in the table's last row. May raise a PostgreSQL error, and allocate in the current context.
void read_bit_string(Datum value, size_t column, FeatureTable& table);

}  // namespace pgc::pg
