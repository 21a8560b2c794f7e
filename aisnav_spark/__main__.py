from aisnav_spark.core.interrupts import handle_interrupts

with handle_interrupts():  # also during the imports
    from aisnav_spark.cli import main

main()
