/* The fast wrappers on x86-64. They do what the ones in entry/wrappers.c do elsewhere. Each is
 * entered from enter_binding, with the binding in r11 and the offset of this_thread in rax. */

/* Copies the words that came on the stack, and goes to the wrapper's end if the call fails. */
.macro CALL_REAL stacked
    .set word, \stacked
    .rept \stacked
    push 8 + 8 * word(%rbp)
    .set word, word - 1
    .endr
    call *BINDING_REAL(%r11)
    test %eax, %eax
    jnz 9f
.endm

.macro RETURN
    .cfi_remember_state
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_restore_state
.endm

.macro FAST stacked
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    .irp register, r11, r9, r8, rcx, rdx, rsi, rdi
    push %\register
    .endr
    .if \stacked % 2 == 0
    push %rax /* for alignment */
    .endif
    mov %fs:THREAD_OUTER_FRAME(%rax), %r10
    cmp %r10, %rbp
    jb 3f

1:  /* The outermost call. */
    mov %rbp, %fs:THREAD_OUTER_FRAME(%rax)
    mov 8(%rbp), %r10
    mov %r10, %fs:THREAD_OUTER_CALLER(%rax)
    mov %r11, %fs:THREAD_OUTER(%rax)
    movb $0, %fs:THREAD_IN_DRIVER(%rax)
    CALL_REAL \stacked
    mov this_thread@gottpoff(%rip), %r10
    mov %fs:THREAD_ATTENTION(%r10), %ecx
    test %ecx, %ecx
    jnz 4f
2:  movq $0, %fs:THREAD_OUTER_FRAME(%r10)
    RETURN

3:  /* Inside another, if that one's return address is still in place. */
    mov 8(%r10), %r10
    cmp %r10, %fs:THREAD_OUTER_CALLER(%rax)
    jne 1b
    CALL_REAL \stacked
    RETURN

4:  mov -8(%rbp), %r11
    test %ecx, BINDING_ATTENTION_MASK(%r11)
    jz 2b
9:  mov %rbp, %rdi
    mov %rax, %rsi
    call wrapper_finish_fast
    RETURN
    .cfi_endproc
.endm

.macro NAMED name
    .balign 64
    .globl \name
    .hidden \name
    .type \name, %function
\name:
.endm

/* By the number of words on the stack. */
    NAMED fast_wrappers
    .set count, 0
    .rept STACKED_WORD_LIMIT + 1
    .org fast_wrappers + count * FAST_WRAPPER_BYTES, 0xcc
    FAST count
    .set count, count + 1
    .endr
    .size fast_wrappers, . - fast_wrappers
