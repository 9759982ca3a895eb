#pragma once
#define ROW(name, value) __attribute__((used, section("rows"))) static const long name = value

extern const long __start_rows[], __stop_rows[];
extern __thread long shared_per_thread;
extern char big[300000];
extern long started;

int twice(int), chosen(int), overridden(void), classify(int), misalignment(void);
int (*absolute_from_parts(void))(int);
long per_thread_sum(void);
