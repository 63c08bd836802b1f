/* The views that rank programs, processes and containers. */
#include "base/containers.h"
#include "report/programs/names.h"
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

/* Takes over `label`. */
static void print_label(struct page *page, uint32_t container, bool with_container, char *label)
{
    if (with_container)
        page_column(page, STYLE_PLAIN, page->profile->containers[container].name, CONTAINER_WIDTH);
    page_print(page, STYLE_PLAIN, "%s%s", with_container ? " " : "", label);
    free(label);
}

void print_process(struct page *page, const struct process_row *process, bool with_container)
{
    page_print(page, STYLE_PLAIN, "%9d   ", process->pid);
    print_label(page, process->container, with_container, process_label(process));
}

void print_program(struct page *page, const struct program_tally *program, bool with_container)
{
    size_t count = arrlenu(program->processes);
    if (count == 1)
        page_print(page, STYLE_PLAIN, "%9d   ",
                   page->profile->processes[program->processes->id].pid);
    else
        page_print(page, STYLE_PLAIN, "%7s ×   ", count_text(count).text);
    print_label(page, program->container, with_container, program_label(page->profile, program));
}

/* Returns whether the table has a column of containers. */
static bool print_process_heading(struct page *page)
{
    bool contained = arrlen(page->tally->containers) > 0;
    print_heading(page, "      pid   ");
    if (contained)
        page_column(page, STYLE_DIM, "container", CONTAINER_WIDTH + 1);
    page_print(page, STYLE_DIM, "command");
    page_end_line(page);
    return contained;
}

/* Returns whether any row stands for several processes. */
static bool print_programs(struct page *page, size_t limit)
{
    struct programs programs = programs_of(page->tally);
    bool contained = print_process_heading(page), grouped = false;
    for (size_t i = 0; i < arrlenu(programs.ranked) && i < limit; i++) {
        print_cost(page, &programs.ranked[i].cost);
        print_program(page, &programs.ranked[i], contained);
        page_end_line(page);
        grouped |= arrlen(programs.ranked[i].processes) > 1;
    }
    print_rest(page, arrlenu(programs.ranked), limit, "processes");
    programs_clear(&programs);
    return grouped;
}

void print_processes(struct page *page, size_t limit)
{
    print_programs(page, limit);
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
    if (!print_programs(page, SIZE_MAX))
        return;
    page_end_line(page);
    page_paragraph(page, "A row with × stands for that many processes: see them with --view pids.");
}

void view_pids(struct page *page)
{
    struct programs programs = programs_of(page->tally);
    bool contained = print_process_heading(page);
    array_each (program, programs.ranked) {
        array_each (process, program->processes) {
            print_cost(page, &process->cost);
            print_process(page, &page->profile->processes[process->id], contained);
            page_end_line(page);
        }
    }
    programs_clear(&programs);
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
