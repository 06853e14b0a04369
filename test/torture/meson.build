program = executable('test-torture', 'actions.c', 'chance.c', 'ledger.c', 'oracle.c', 'rounds.c',
                     dependencies: [test_support, cc.find_library('rt')])
test('torture/membarrier', program, suite: 'torture', kwargs: test_defaults)
test('torture/fences', program, env: ['WEIR_MEMBARRIER=0'], suite: 'torture',
     kwargs: test_defaults)
