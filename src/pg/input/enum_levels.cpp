#include "pg/input/enum_levels.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"

#pragma GCC visibility push(default)
extern "C" {
#include <catalog/pg_enum.h>
#include <utils/catcache.h>
}
#pragma GCC visibility pop

namespace pgc::pg {

std::shared_ptr<const CategoryLevels> load_enum_levels(Oid type) {
  const std::span<FormData_pg_enum> rows = call_postgres([&] {
    CatCList* list = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
    const std::span copies(static_cast<FormData_pg_enum*>(palloc(list->n_members * sizeof(FormData_pg_enum))),
                           list->n_members);
    for (size_t i = 0; i < copies.size(); ++i)
      copies[i] = *reinterpret_cast<Form_pg_enum>(GETSTRUCT(&list->members[i]->tuple));
    ReleaseSysCacheList(list);
    return copies;
  });
  std::ranges::sort(rows, {}, &FormData_pg_enum::enumsortorder);
  Json labels = Json::make_array();
  for_each_index({0, rows.size()}, 256,
                 [&](size_t i) { labels.push_back(convert_to_utf8(NameStr(rows[i].enumlabel))); });
  pfree(rows.data());
  return CategoryLevels::make_ordinal(labels.get_view("the labels of an ordinal enum"));
}

}  // namespace pgc::pg
