#include "profile/schema.h"

#include "base/alloc.h"
#include "base/embed.h"

EMBED_FILE(schema_text, "user/profile/format_2.sql");

const char *const schema_sql = schema_text;

char *schema_file_name(const char *path)
{
    return xasprintf("%s%s", path[0] == '/' ? "" : "./", path);
}
