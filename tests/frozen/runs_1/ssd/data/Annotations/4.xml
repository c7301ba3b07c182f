<annotation><filename>4.png</filename><size><width>64</width><height>48</height></size>
<object><name>cup</name><bndbox><xmin>4</xmin><ymin>19</ymin><xmax>30</xmax><ymax>41</ymax></bndbox></object>
<object><name>plate</name><bndbox><xmin>5</xmin><ymin>21</ymin><xmax>33</xmax><ymax>30</ymax></bndbox></object>
</annotation>
