/* The views that rank processes and containers. */
#include "base/containers.h"
#include "report/text/views.h"

static void print_heading(struct page *page, const char *rest)
{
    page_end_line(page);
    page_print(page, STYLE_DIM, "%*s%*s%9s%s", SHARE_WIDTH, "user", SHARE_WIDTH, "sys", "CPU s",
               rest);
}

static void print_cost(struct page *page, const struct cost *cost)
{
    page_cost(page, cost);
    page_print(page, STYLE_PLAIN, "%9.3f", tally_seconds(page->tally, cost_cpu(cost)));
}

static void print_rest(struct page *page, size_t count, size_t limit, const char *view)
{
    if (count <= limit)
        return;
    page_print(page, STYLE_DIM, "   and %s more: see --view %s", count_text(count - limit).text,
               view);
    page_end_line(page);
}

void print_process(struct page *page, const struct process_row *process, bool with_container)
{
    page_print(page, STYLE_PLAIN, "%9d   ", process->pid);
    if (with_container)
        page_column(page, STYLE_PLAIN, page->profile->containers[process->container].name,
                    CONTAINER_WIDTH);
    page_print(page, STYLE_PLAIN, "%s%s", with_container ? " " : "", process->command);
}

void print_processes(struct page *page, size_t limit)
{
    const struct owner_tally *owners = page->tally->processes;
    bool contained = arrlen(page->tally->containers) > 0;
    print_heading(page, "      pid   ");
    if (contained)
        page_column(page, STYLE_DIM, "container", CONTAINER_WIDTH + 1);
    page_print(page, STYLE_DIM, "command");
    page_end_line(page);
    for (size_t i = 0; i < arrlenu(owners) && i < limit; i++) {
        const struct process_row *process = &page->profile->processes[owners[i].id];
        print_cost(page, &owners[i].cost);
        print_process(page, process, contained);
        page_end_line(page);
    }
    print_rest(page, arrlenu(owners), limit, "processes");
}

void print_containers(struct page *page, size_t limit)
{
    const struct owner_tally *owners = page->tally->containers;
    print_heading(page, "   container");
    page_end_line(page);
    for (size_t i = 0; i < arrlenu(owners) && i < limit; i++) {
        const struct container_row *container = &page->profile->containers[owners[i].id];
        print_cost(page, &owners[i].cost);
        page_print(page, STYLE_PLAIN, "   %-*s", CONTAINER_WIDTH, container->name);
        page_print(page, STYLE_DIM, " %s", container->cgroup);
        page_end_line(page);
    }
    print_rest(page, arrlenu(owners), limit, "containers");
}

void view_processes(struct page *page)
{
    print_processes(page, SIZE_MAX);
}

void view_containers(struct page *page)
{
    if (arrlen(page->tally->containers) > 0) {
        print_containers(page, SIZE_MAX);
    } else {
        page_end_line(page);
        page_paragraph(page, "None of these processes is in a container. See --view processes.");
    }
}
